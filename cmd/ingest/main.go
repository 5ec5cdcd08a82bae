// Command ingest is the HTTP front with the dashboard, the commitment tracker and the alerts.
package main

import (
	"context"
	"os"

	"github.com/keepword/keepword/internal/front/server"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/service/alert"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/ingest"
	"github.com/keepword/keepword/internal/service/settings"
)

func main() {
	var addr string
	var admission server.Admission
	var source settings.Loader
	cmd := daemon.Command("ingest", "Take events over HTTP, answer queries, and track commitments", func(ctx context.Context, env daemon.Env) error {
		return run(ctx, env, addr, admission, &source)
	})
	cmd.Flags().StringVar(&addr, "http", api.DefaultAddr, "the address for HTTP")
	admission.Flags(cmd.Flags())
	source.Flags(cmd.Flags())
	source.ReceiverFlags(cmd.Flags())
	source.RetentionFlags(cmd.Flags())
	os.Exit(daemon.Main(cmd))
}

func run(ctx context.Context, env daemon.Env, addr string, admission server.Admission, source *settings.Loader) error {
	s, err := source.Load(env.Folder.Path(settings.File))
	if err != nil {
		return err
	}
	if admission.Token, err = env.Folder.EnsureToken(); err != nil {
		return err
	}
	admission.Grants = new(access.Registry)
	if err := bus.Retry(ctx, env.Log, "reading the grants", func() error { return admission.Grants.Load(ctx, env.Bus) }); err != nil {
		return err
	}
	listener, err := admission.Listen(addr)
	if err != nil {
		return err
	}
	defer listener.Close()
	url := admission.URL(listener)

	// The front opens once the settings are in the log, and closes before the
	// tracker does, so that the requests in hand are answered.
	started := make(chan struct{})
	announce := env.Started
	env.Started = func() {
		announce()
		close(started)
	}
	tracking, stopTracker := context.WithCancel(context.WithoutCancel(ctx))
	defer stopTracker()
	return daemon.Together(ctx,
		func(context.Context) error {
			return alert.Beside(tracking, env, s.Alerts, url, func(ctx context.Context) error { return ingest.Run(ctx, env, s) })
		},
		func(ctx context.Context) error {
			defer stopTracker()
			select {
			case <-ctx.Done():
				return nil
			case <-started:
			}
			env.Log.Info().Str("http", url).Msg("ready")
			return server.Serve(ctx, env, listener, admission, s)
		})
}
