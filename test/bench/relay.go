package main

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/service/daemon"
)

// The relay is the limit that JetStream sets. It has keepword's server, streams
// and way of batching, and no rule, state or fence: what is published to MESSAGES
// is copied to COMMITMENTS, and from there to ATTESTATIONS.

func (b *bench) relay(ctx context.Context) (*system, error) {
	return b.launch(ctx, func(dir string) *exec.Cmd { return playing(ctx, roleRelay, dir) })
}

func relayMain() int {
	return daemon.Main(&cobra.Command{Use: "relay FOLDER", Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		return runRelay(cmd.Context(), daemon.Folder(args[0]))
	}})
}

func runRelay(ctx context.Context, folder daemon.Folder) error {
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
	b, err := link.Open(ctx, "relay", log)
	if b == nil {
		return err
	}
	defer b.Conn.Close()
	log.Info().Str("nats", server.URL()).Msg("ready")
	return daemon.Together(ctx,
		func(ctx context.Context) error { return hop(ctx, b, b.Messages, b.Subject("commitments", "0")) },
		func(ctx context.Context) error { return hop(ctx, b, b.Commitments, b.Subject("attestations", "0")) })
}

// hop copies whatever is waiting in a stream to a subject, as one batch.
func hop(ctx context.Context, b *bus.Bus, from *bus.Stream, to string) error {
	reader, err := from.Follow(ctx, 1)
	if err != nil {
		return err
	}
	defer reader.Stop()
	context.AfterFunc(ctx, reader.Stop)
	for r := range reader.Records {
		var msgs []*nats.Msg
		for more := true; more; r, more = reader.NextStored(r) {
			msgs = append(msgs, &nats.Msg{Subject: to, Data: r.Data})
			if len(msgs) == bus.MaxBatch {
				break
			}
		}
		if _, err := b.Publish(ctx, msgs...); err != nil {
			return err
		}
	}
	if errors.Is(reader.Err(), context.Canceled) {
		return nil
	}
	return reader.Err()
}
