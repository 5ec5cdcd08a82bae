package main

import (
	"context"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/service/daemon"
)

// A limit does the least that a job takes, on keepword's server and streams, until
// ctx is done. It sends ready, with the message "ready", once it can be measured.
type limit func(ctx context.Context, b *bus.Bus, ready *zerolog.Event) error

func limitMain(run limit) int {
	return daemon.Main(&cobra.Command{Use: "limit FOLDER", Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		return run.in(cmd.Context(), daemon.Folder(args[0]))
	}})
}

func (run limit) in(ctx context.Context, folder daemon.Folder) error {
	log := daemon.NewLog(os.Stderr)
	token, err := folder.EnsureToken()
	if err != nil {
		return err
	}
	server, err := embedded.Start(embedded.Options{Dir: folder.Path("nats"), Addr: "127.0.0.1:0", Token: token, Log: log})
	if err != nil {
		return err
	}
	defer server.Stop()
	link := daemon.Link{Token: token, Options: []nats.Option{server.InProcess()}}
	b, err := link.Open(ctx, "limit", log)
	if b == nil {
		return err
	}
	defer b.Conn.Close()
	return run(ctx, b, log.Info().Str("nats", server.URL()))
}
