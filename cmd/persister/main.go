// Command persister mirrors ledgers and trust to Cathedral.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/persister"
)

func main() {
	var p *persister.Persister
	cmd := daemon.Command("persister", "Mirror keepword's ledgers and trust to Cathedral",
		func(ctx context.Context, env daemon.Env) error { return p.Run(ctx, env) },
		func() error { return p.Health().Err() })
	cmd.Long = cmd.Short + ".\n\nIt reads CATHEDRAL_URL, CATHEDRAL_API_KEY and KEEPWORD_SEAL_KEY, and is off without an API key."
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		p, err = persister.New(os.Getenv)
		return err
	}
	os.Exit(daemon.Main(cmd))
}
