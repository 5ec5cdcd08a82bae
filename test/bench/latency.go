package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/service/daemon"
)

const pace = time.Second / 200

// isJudged reports whether a line of this traffic is sure to give an attestation or an
// abstention. An endorsement gives neither if its DONE had a subtask unfinished.
func (l line) isJudged() bool {
	return l.Word == events.WordDone || l.Word == events.WordFailure || l.Word == events.WordDecline || l.Verdict == events.Challenge
}

// latency measures the time from publishing a message until a consumer of
// ATTESTATIONS has what follows from it.
func (b *bench) latency(ctx context.Context) error {
	// The first few hundred messages open tasks, and close none.
	lines := newTraffic().talk(300 + b.size(3700))
	var medians [2]sample
	p99 := func(of int, cause func(bus.Record) uint64) func(*system) (float64, error) {
		return func(s *system) (float64, error) {
			waits, err := s.waits(ctx, lines, cause)
			if err != nil {
				return 0, err
			}
			medians[of] = append(medians[of], waits.median())
			return waits.quantile(0.99), nil
		}
	}
	samples, err := b.inTurn(
		fresh(func() (*system, error) { return b.up(ctx) }, p99(0, judgedMessage)),
		fresh(func() (*system, error) { return b.relay(ctx) }, p99(1, func(r bus.Record) uint64 { return r.Seq })))
	if err == nil {
		b.row("keepword, median ms", medians[0])
		b.row("the relay, median ms", medians[1])
		b.pair("keepword, p99 ms", "the relay, p99 ms", samples, atMost(3, 1.5))
	}
	return err
}

// judgedMessage returns the sequence of the message that a record judges, or 0.
func judgedMessage(r bus.Record) uint64 {
	switch f, _ := r.Fact(); f.Body.(type) {
	case events.Attestation, events.Abstention:
		return f.Cause.Seq
	}
	return 0
}

// waits publishes lines one at a time, never slowing down for an answer, and
// returns how many milliseconds each judged one took.
func (s *system) waits(ctx context.Context, lines []line, cause func(bus.Record) uint64) (waits sample, _ error) {
	reader, err := s.bus.Attestations.Follow(ctx, 1)
	if err != nil {
		return nil, err
	}
	defer reader.Stop()
	var sent map[uint64]time.Time
	arrived := map[uint64]time.Time{}
	expected := len(slices.DeleteFunc(slices.Clone(lines), func(l line) bool { return !l.isJudged() }))
	published := make(chan struct{})
	err = daemon.Together(ctx,
		func(ctx context.Context) (err error) {
			defer close(published)
			sent, err = s.trickle(ctx, lines)
			return err
		},
		func(ctx context.Context) error {
			var quiet <-chan time.Time
			for published := published; ; {
				select {
				case r, ok := <-reader.Records:
					if !ok {
						return reader.Err()
					}
					now := time.Now()
					arrived[cause(r)] = now
				case <-published:
					published, quiet = nil, time.After(time.Second)
				case <-quiet:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			}
		})
	for seq, at := range sent {
		if then, ok := arrived[seq]; ok {
			waits = append(waits, then.Sub(at).Seconds()*1000)
		}
	}
	if err == nil && len(waits) < expected {
		err = errors.New("some messages had no attestation a second after the last was sent")
	}
	return waits, err
}

// trickle publishes lines at the pace, and returns when each judged one went, by its sequence.
func (s *system) trickle(ctx context.Context, lines []line) (map[uint64]time.Time, error) {
	times, acks := make([]time.Time, len(lines)), make([]jetstream.PubAckFuture, len(lines))
	began := time.Now()
	for i, l := range lines {
		time.Sleep(time.Until(began.Add(time.Duration(i) * pace)))
		times[i] = time.Now()
		var err error
		if acks[i], err = s.bus.JS.PublishMsgAsync(l.msg()); err != nil {
			return nil, err
		}
	}
	sent := map[uint64]time.Time{}
	for i, ack := range acks {
		select {
		case stored := <-ack.Ok():
			if lines[i].isJudged() {
				sent[stored.Sequence] = times[i]
			}
		case err := <-ack.Err():
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return sent, nil
}
