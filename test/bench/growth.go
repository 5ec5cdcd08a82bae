package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"syscall"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// idleTime is how long a system is left alone before it counts as idle.
const idleTime = 40 * time.Second

// cacheTime outlasts the NATS server's cache of the blocks that it has read.
const cacheTime = 12 * time.Second

// A grown is a system with a history, and the traffic that goes on from there.
type grown struct {
	*system
	*traffic
	peaks <-chan memory // Of its first process.
}

func (b *bench) grow(ctx context.Context, messages int) (grown, error) {
	s, err := b.up(ctx)
	if err != nil {
		return grown{}, err
	}
	g := grown{s, newTraffic(), s.watchMemory()}
	return g, s.fill(ctx, g.traffic, messages)
}

// growth sets a system with a million messages beside one with a tenth of that,
// and then measures its memory, its restarts and its disk.
func (b *bench) growth(ctx context.Context) error {
	large, err := b.grow(ctx, 0)
	if err != nil {
		return err
	}
	defer large.close()
	if err := b.idle(ctx, "MiB when idle and empty", large.system); err != nil {
		return err
	}
	if err := large.fill(ctx, large.traffic, b.size(1_000_000)); err != nil {
		return err
	}
	for _, step := range []func(context.Context, grown) error{b.queries, b.slowdown, b.memory, b.restarts, b.disk} {
		if err := step(ctx, large); err != nil {
			return err
		}
	}
	return nil
}

// queries asks both systems about commitments taken from all over their histories.
func (b *bench) queries(ctx context.Context, large grown) error {
	small, err := b.grow(ctx, b.size(100_000))
	if err != nil {
		return err
	}
	defer small.close()
	random := rand.New(rand.NewPCG(3, 4))
	receipt := func(c events.Commitment) string {
		return "/v1/receipts/commitments/" + c.Channel + "/" + c.CorrelationID
	}
	for _, q := range []question{
		{"a page of commitments", func(c events.Commitment) string {
			return "/v1/commitments?channel=" + c.Channel + "&after=" + state.Num(c.ID)
		}, 21, 0},
		{"a trust score", func(c events.Commitment) string { return "/v1/trust/" + c.Obligor }, 21, 0},
		{"a receipt after a pause", receipt, 1, b.span(cacheTime)},
		{"a receipt among many", receipt, 21, 0},
	} {
		samples, err := b.inTurn(large.asking(ctx, random, q), small.asking(ctx, random, q))
		if err != nil {
			return err
		}
		b.pair(fmt.Sprintf("%s at %d messages, ms", q.name, large.sent), fmt.Sprint("at ", small.sent), samples, atMost(2, noAim))
	}
	return nil
}

// A question is asked about some commitments in a row, after a pause.
type question struct {
	name  string
	path  func(events.Commitment) string
	times int
	pause time.Duration
}

// asking returns the side that gives a question's median milliseconds.
func (s *system) asking(ctx context.Context, random *rand.Rand, q question) side {
	return func() (float64, error) {
		time.Sleep(q.pause)
		var times sample
		for len(times) < q.times {
			// The last tenth is left out, where a page may be short.
			after := state.Num(random.Uint64N(uint64(s.sent)*9/10 + 1))
			page, err := s.client.Commitments(ctx, listing.Filter{After: after, Limit: 1})
			if err != nil || len(page.Rows) == 0 {
				return 0, fmt.Errorf("find a commitment after %s: %w", after, err)
			}
			took, err := seconds(func() error { return s.ask(ctx, q.path(page.Rows[0])) })
			if err != nil {
				return 0, err
			}
			times = append(times, took*1000)
		}
		return times.median(), nil
	}
}

// slowdown measures the next messages on each. The small system is made anew for each run.
func (b *bench) slowdown(ctx context.Context, large grown) error {
	from := large.sent
	next := func(g grown) (float64, error) { return g.handle(ctx, g.talk(b.size(50_000)), batchSize) }
	samples, err := b.inTurn(
		func() (float64, error) { return next(large) },
		func() (float64, error) {
			small, err := b.grow(ctx, b.size(100_000))
			if err != nil {
				return 0, err
			}
			defer small.close()
			return next(small)
		})
	if err == nil {
		b.pair(fmt.Sprintf("messages a second from %d on", from), fmt.Sprint("from ", b.size(100_000), " on"), samples, atLeast(0.8, noAim))
	}
	return err
}

// memory adds commitments that stay open, and reads what the whole life of the process has cost.
func (b *bench) memory(ctx context.Context, large grown) error {
	open := b.size(100_000)
	if _, err := large.handle(ctx, large.unanswered(open), batchSize); err != nil {
		return err
	}
	b.memoryRows(fmt.Sprintf("peak MiB, through %d messages, %d left open", large.sent, open), <-large.peaks, 600)
	return b.idle(ctx, "MiB when idle after that", large.system)
}

func (b *bench) idle(ctx context.Context, label string, s *system) error {
	select {
	case <-time.After(b.span(idleTime)):
	case <-ctx.Done():
		return ctx.Err()
	}
	now, _, err := s.memory()
	if err == nil {
		b.memoryRows(label, now, 100)
	}
	return err
}

// memoryRows judges all that is resident against a limit, and then gives its parts.
func (b *bench) memoryRows(label string, m memory, limitMiB float64) {
	b.judged(label, sample{m.total}, atMost(limitMiB, noAim))
	b.row("  heap", sample{m.heap})
	b.row("  mapped files", sample{m.mapped})
}

// restart kills the system while it has work in hand, and measures from the
// start of the next process until every service has caught up and answered.
func (g grown) restart(ctx context.Context) (float64, error) {
	if err := g.send(ctx, g.talk(batchSize), batchSize); err != nil {
		return 0, err
	}
	g.end(syscall.SIGKILL)
	return seconds(func() error {
		if err := g.start(ctx); err != nil {
			return err
		}
		return g.ask(ctx, "/v1/totals")
	})
}

func (b *bench) restarts(ctx context.Context, large grown) error {
	samples, err := b.inTurn(func() (float64, error) {
		if err := large.fill(ctx, large.traffic, b.size(20_000)); err != nil {
			return 0, err
		}
		return large.restart(ctx)
	})
	if err == nil {
		err = large.settle(ctx)
	}
	if err != nil {
		return err
	}
	b.judged("restart after a kill, seconds", samples[0], atMost(2, noAim))
	return b.idle(ctx, "MiB when idle after a restart", large.system)
}

// disk stops the system, since a running Badger's files are longer than what they hold.
func (b *bench) disk(_ context.Context, large grown) error {
	large.end(syscall.SIGTERM)
	all, err := bytesIn(large.dir)
	if err != nil {
		return err
	}
	streams, err := bytesIn(filepath.Join(large.dir, "nats"))
	b.row("bytes on disk for each message", sample{all / float64(large.sent)})
	b.row("  of them in the streams", sample{streams / float64(large.sent)})
	b.row("  bytes of a message as sent", sample{float64(large.written) / float64(large.said)})
	return err
}
