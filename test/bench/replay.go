package main

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/bus"
)

// replay measures `keepword replay` on a running system.
func (b *bench) replay(ctx context.Context) error {
	s, err := b.up(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.fill(ctx, newTraffic(), b.size(100_000)); err != nil {
		return err
	}
	reading := func(streams ...*bus.Stream) side {
		return func() (float64, error) { return rate(s.sent, func() error { return readAll(ctx, streams) }) }
	}
	samples, err := b.inTurn(
		func() (float64, error) { return rate(s.sent, func() error { return b.replayOnce(ctx, s) }) },
		reading(s.bus.Messages),
		reading(s.bus.Messages, s.bus.Commitments, s.bus.Attestations, s.bus.Refusals, s.bus.Ledger))
	if err == nil {
		b.pair("replay, messages a second", "reading MESSAGES", samples, atLeast(0.08, 0.2))
		b.row("reading all five streams that replay checks", samples[2])
		b.row("  ratio", samples[0].over(samples[2]))
	}
	return err
}

func (b *bench) replayOnce(ctx context.Context, s *system) error {
	out, err := output(command(ctx, b.program, "replay", "--json", "--url", s.client.URL, "--data", s.dir))
	if err != nil {
		return err
	}
	var result replay.Verification
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		return err
	}
	if result.Recomputed < uint64(s.sent) {
		return errors.New("replay recomputed fewer facts than there are messages")
	}
	return nil
}

func readAll(ctx context.Context, streams []*bus.Stream) error {
	for _, stream := range streams {
		for _, err := range stream.Read(ctx, ">", 1) {
			if err != nil {
				return err
			}
		}
	}
	return nil
}
