// Command persister mirrors ledgers and trust to Cathedral.
package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/daemon"
	"github.com/keepword/keepword/internal/persister"
)

func main() {
	var addr string
	var p *persister.Persister
	cmd := daemon.Command("persister", "Mirror keepword's ledgers and trust to Cathedral", func(ctx context.Context, env daemon.Env) error {
		if addr != "" {
			stop, err := serveReadiness(env, addr, p)
			if err != nil {
				return err
			}
			defer stop()
		}
		return p.Run(ctx, env)
	})
	cmd.Long = cmd.Short + ".\n\nIt reads CATHEDRAL_URL, CATHEDRAL_API_KEY and KEEPWORD_SEAL_KEY, and is off without an API key."
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		p, err = persister.New(os.Getenv)
		return err
	}
	cmd.Flags().StringVar(&addr, "http", "", "an address for GET /readyz, which fails while the mirror is held up")
	os.Exit(daemon.Main(cmd))
}

func serveReadiness(env daemon.Env, addr string, p *persister.Persister) (stop func(), _ error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--http: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := p.Health().Err(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // If it fails, so does readiness.
	env.Log.Info().Str("http", "http://"+listener.Addr().String()).Msg("listening")
	return func() { _ = server.Close() }, nil
}
