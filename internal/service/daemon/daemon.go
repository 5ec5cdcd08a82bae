// Package daemon is what every long-running program of keepword shares: its
// flags, its log, its data folder and its connection.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/text/screen"
)

// An Env is what a service runs in.
type Env struct {
	Bus    *bus.Bus
	Folder Folder
	Log    zerolog.Logger
	// Started is called once the service answers queries.
	Started func()
}

// ErrAgainst says that a check or verdict came out against, and that the
// command has said so. The program exits with status 1.
var ErrAgainst = errors.New("came out against")

// Main runs a program until it is done or told to stop, and returns its exit status.
func Main(cmd *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal kills.

	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	warnOfEnvironment(cmd)
	err := cmd.ExecuteContext(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, ErrAgainst):
		return 1
	}
	for line := range strings.Lines(cmd.Name() + ": " + strings.TrimSpace(err.Error())) {
		fmt.Fprintln(cmd.ErrOrStderr(), screen.Safe(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
	}
	return 2
}

// Command returns the program that runs one service against a NATS server. It
// is ready once it has started and reaches NATS, unless a check in held fails.
func Command(name, short string, run func(context.Context, Env) error, held ...func() error) *cobra.Command {
	var link Link
	var folder Folder
	var healthAddr string
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs, Version: Version(),
		Example: "  " + name + " --nats nats://127.0.0.1:4222 --data /var/lib/keepword",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			log := NewLog(cmd.ErrOrStderr()).With().Str("service", name).Logger()
			if link.Token, err = folder.Token(); err != nil {
				return err
			}
			link.Bus.Folder = string(folder)
			LimitMemory()
			h := &health{held: held}
			stop, err := h.serve(healthAddr, log)
			if err != nil {
				return err
			}
			defer stop()
			b, err := link.Open(cmd.Context(), name, log)
			if b == nil {
				return err
			}
			defer b.Conn.Close()
			defer log.Info().Msg("stopped")
			return run(cmd.Context(), Env{Bus: b, Folder: folder, Log: log, Started: func() {
				h.bus.Store(b)
				log.Info().Msg("started")
			}})
		},
	}
	folder.Flag(cmd.Flags())
	link.Flags(cmd.Flags())
	cmd.Flags().StringVar(&healthAddr, "health", os.Getenv("KEEPWORD_HEALTH"), "an address for /livez, /readyz and /metrics (KEEPWORD_HEALTH)")
	return cmd
}

// Version returns the version that the program was built from.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
