package main

import (
	"context"
	"os"
	"syscall"
	"time"

	"github.com/keepword/keepword/cmd/attestor/run"
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
)

// sharingTime is ample for replicas to hear of each other and share out the partitions.
const sharingTime = 3 * time.Second

// slowAttestorMain runs an attestor whose policy waits, as one that asks a database would.
func slowAttestorMain() int {
	return run.Main(attest.PolicyFunc(func(ctx context.Context, word events.Word, agent string, c attest.CommitmentContext) (attest.Decision, error) {
		time.Sleep(time.Millisecond)
		return attest.DefaultPolicy{}.Decide(ctx, word, agent, c)
	}))
}

// attestors measures what a second attestor adds when the policy is the slow part.
func (b *bench) attestors(ctx context.Context) error {
	lines := newTraffic().talk(b.size(20_000))
	with := func(replicas int) side {
		return fresh(func() (*system, error) { return b.up(ctx, "--without", "attestor") }, func(s *system) (float64, error) {
			for range replicas {
				dir, err := os.MkdirTemp(s.dir, "replica-")
				if err != nil {
					return 0, err
				}
				cmd := playing(ctx, roleAttestor, "--nats", s.natsURL, "--data", dir)
				cmd.Env = append(cmd.Env, "KEEPWORD_TOKEN="+s.client.Token)
				p, _, err := start(cmd, "started")
				if err != nil {
					return 0, err
				}
				defer p.end(syscall.SIGKILL)
			}
			time.Sleep(sharingTime)
			return s.handle(ctx, lines, batchSize)
		})
	}
	samples, err := b.inTurn(with(2), with(1))
	if err == nil {
		b.row("two attestors, messages a second", samples[0])
		b.row("one", samples[1])
		b.row("  ratio", samples[0].over(samples[1]))
	}
	return err
}
