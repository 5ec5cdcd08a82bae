package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ledger measures durable appends a second, until a signed checkpoint covers the last.
func (b *bench) ledger(ctx context.Context) error {
	peer, err := b.build(ctx, "test/bench/tessera")
	if err != nil {
		return err
	}
	lines := newTraffic().refusals(b.size(30_000))
	file := filepath.Join(b.dir, "refusals.jsonl")
	if err := writeLines(file, func(yield func([]line) bool) { yield(lines) }); err != nil {
		return err
	}
	for _, size := range []int{100, 1000} {
		samples, err := b.inTurn(
			fresh(func() (*system, error) { return b.up(ctx) }, func(s *system) (float64, error) { return s.handle(ctx, lines, size) }),
			func() (float64, error) { return b.tessera(ctx, peer, file, size) },
			// Nothing reads REFUSALS on the relay's server.
			fresh(func() (*system, error) { return b.relay(ctx) }, func(s *system) (float64, error) {
				return rate(len(lines), func() error { return s.send(ctx, lines, size) })
			}))
		if err != nil {
			return err
		}
		b.pair(fmt.Sprintf("keepword, entries a second in batches of %d", size), "Tessera", samples, atLeast(1, 2))
		b.row("JetStream, only storing them once", samples[2])
		b.row("  ratio to Tessera", samples[2].over(samples[1]))
	}
	return nil
}

// tessera has the peer append a file's lines to a new log, and returns how many it did a second.
func (b *bench) tessera(ctx context.Context, peer, file string, size int) (float64, error) {
	dir := filepath.Join(b.dir, "tessera-log")
	defer os.RemoveAll(dir)
	out, err := output(command(ctx, peer, dir, file, strconv.Itoa(size)))
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(out), 64)
}
