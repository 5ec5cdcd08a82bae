// Package daemon is what every long-running program of keepword shares: its
// flags, its log, its data folder and its connection.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/screen"
)

// An Env is what a service runs in.
type Env struct {
	Bus    *bus.Bus
	Folder Folder
	Log    zerolog.Logger
	// Unsynced says that the server acknowledges writes before they are on disk.
	Unsynced bool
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

// Command returns the program that runs one service against a NATS server.
func Command(name, short string, run func(context.Context, Env) error) *cobra.Command {
	var link Link
	var folder Folder
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs, Version: Version(),
		Example: "  " + name + " --nats nats://127.0.0.1:4222 --data /var/lib/keepword",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			log := NewLog(cmd.ErrOrStderr()).With().Str("service", name).Logger()
			if link.Token, err = folder.Token(); err != nil {
				return err
			}
			b, err := link.Open(cmd.Context(), name, log)
			if b == nil {
				return err
			}
			defer b.Conn.Close()
			defer log.Info().Msg("stopped")
			return run(cmd.Context(), Env{Bus: b, Folder: folder, Log: log, Started: func() { log.Info().Msg("started") }})
		},
	}
	folder.Flag(cmd.Flags())
	cmd.Flags().StringVar(&link.URL, "nats", cmp.Or(os.Getenv("KEEPWORD_NATS"), os.Getenv("NATS_URL"), nats.DefaultURL), "the NATS server's URL (KEEPWORD_NATS)")
	return cmd
}

// A Link says how to reach NATS.
type Link struct {
	URL     string
	Token   string // Sent unless the URL has credentials of its own.
	Options []nats.Option
	Bus     bus.Options
}

// Open waits for the server and its streams. The connection then reconnects
// for ever. If ctx is done first, both results are nil.
func (l Link) Open(ctx context.Context, name string, log zerolog.Logger) (b *bus.Bus, _ error) {
	options := append([]nats.Option{
		nats.Name("keepword " + name), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// A write that was held back must fail, not land after it was given up.
		nats.ReconnectBufSize(-1),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn().Err(err).Msg("lost NATS; reconnecting")
			}
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn().Err(err).Msg("NATS reported an error") }),
	}, l.Options...)
	if l.Token != "" && !strings.Contains(l.URL, "@") {
		options = append(options, nats.Token(l.Token))
	}
	err := bus.Retry(ctx, log, "waiting for NATS", func() error {
		conn, err := nats.Connect(l.URL, options...)
		if errors.Is(err, nats.ErrAuthorization) {
			return bus.Permanent(fmt.Errorf("NATS refused the credentials; for `keepword up`, give its data folder or set KEEPWORD_TOKEN: %w", err))
		}
		if err != nil {
			return err
		}
		opening, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		if b, err = bus.Open(opening, conn, l.Bus); err != nil {
			if denied := conn.LastError(); errors.Is(denied, nats.ErrPermissionViolation) {
				err = bus.Permanent(errors.New("NATS does not let this user reach JetStream; for `keepword up`, give its data folder or set KEEPWORD_TOKEN"))
			}
			conn.Close()
		}
		return err
	})
	return b, err
}
