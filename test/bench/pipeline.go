package main

import (
	"context"
)

// pipeline measures messages a second, from the first publish until the last
// message has had all its effects.
func (b *bench) pipeline(ctx context.Context) error {
	lines := newTraffic().talk(b.size(100_000))
	samples, err := b.inTurn(
		fresh(func() (*system, error) { return b.up(ctx) }, func(s *system) (float64, error) { return s.handle(ctx, lines, batchSize) }),
		fresh(func() (*system, error) { return b.relay(ctx) }, func(s *system) (float64, error) { return s.pass(ctx, lines) }))
	if err == nil {
		b.pair("keepword, messages a second", "the relay", samples, atLeast(0.5, 0.8))
	}
	return err
}

// pass sends lines through the relay, and returns how many reached its last stream a second.
func (s *system) pass(ctx context.Context, lines []line) (float64, error) {
	return rate(len(lines), func() error {
		if err := s.send(ctx, lines, batchSize); err != nil {
			return err
		}
		sent, err := s.bus.Messages.End(ctx) // A new stream has records of its own.
		if err != nil {
			return err
		}
		return awaitRecord(ctx, s.bus.Attestations, sent.Seq)
	})
}
