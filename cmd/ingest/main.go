// Command ingest is the HTTP front and the commitment tracker.
package main

import (
	"context"
	"os"

	"github.com/keepword/keepword/internal/api"
	"github.com/keepword/keepword/internal/daemon"
	"github.com/keepword/keepword/internal/ingest"
	"github.com/keepword/keepword/internal/settings"
)

func main() {
	var addr string
	var source settings.Source
	cmd := daemon.Command("ingest", "Take events over HTTP, answer queries, and track commitments", func(ctx context.Context, env daemon.Env) error {
		return run(ctx, env, addr, &source)
	})
	cmd.Flags().StringVar(&addr, "http", api.DefaultAddr, "the address for HTTP")
	source.Flags(cmd.Flags())
	os.Exit(daemon.Main(cmd))
}

func run(ctx context.Context, env daemon.Env, addr string, source *settings.Source) error {
	s, err := source.Load(env.Folder.Path(settings.File))
	if err != nil {
		return err
	}
	token, err := env.Folder.EnsureToken()
	if err != nil {
		return err
	}
	listener, err := api.Listen(addr)
	if err != nil {
		return err
	}
	defer listener.Close()

	// The front opens once the settings are in the log, and closes before the
	// tracker does, so that the requests in hand are answered.
	started := make(chan struct{})
	env.Started = func() { close(started) }
	tracking, stopTracker := context.WithCancel(context.WithoutCancel(ctx))
	defer stopTracker()
	return daemon.Together(ctx,
		func(context.Context) error { return ingest.Run(tracking, env, s.Rules) },
		func(ctx context.Context) error {
			defer stopTracker()
			select {
			case <-ctx.Done():
				return nil
			case <-started:
			}
			env.Log.Info().Str("http", "http://"+listener.Addr().String()).Msg("ready")
			return api.Serve(ctx, env, listener, token)
		})
}
