package main

import (
	"context"
	"errors"
	"os/exec"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/service/daemon"
)

// The relay is the limit that JetStream sets. It has keepword's server, streams
// and way of batching, and no rule, state or fence: what is published to MESSAGES
// is copied to COMMITMENTS, and from there to ATTESTATIONS.

func (b *bench) relay(ctx context.Context) (*system, error) {
	return b.launch(ctx, func(dir string) *exec.Cmd { return playing(ctx, roleRelay, dir) })
}

func runRelay(ctx context.Context, b *bus.Bus, ready *zerolog.Event) error {
	ready.Msg("ready")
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
