package calls

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

func TestACallBehindTheFenceWritesOnlyAtTheEnd(t *testing.T) {
	b := openBus(t)
	end := func() uint64 { return must(b.Messages.End(t.Context())).Seq }
	msg := func() *nats.Msg {
		return &nats.Msg{Subject: events.Message{Channel: "shop", Sender: "welder"}.Subject(b.Prefix), Data: []byte("{}")}
	}
	for _, c := range []struct {
		name    string
		behind  uint64        // One partition of the draft is, by so many records. Each wait gains one.
		stuck   bool          // No wait does.
		busyAgo time.Duration // Zero for never.
		writes  []int         // How many messages each has.
		stored  uint64
		busy    bool
	}{
		{name: "at the end", writes: []int{1}, stored: 1},
		{name: "several writes", writes: []int{2, 1}, stored: 3},
		{name: "no write"},
		{name: "overtaken", behind: fenceTries - 1, writes: []int{2, 1}, stored: 3},
		{name: "overtaken each time", behind: fenceTries, writes: []int{2, 1}, busy: true},
		{name: "a slow tracker", behind: 1, stuck: true, writes: []int{1}, busy: true},
		{name: "a busy bus", busyAgo: -time.Hour, writes: []int{1}, busy: true},
		{name: "a bus that was busy", busyAgo: busyTime, writes: []int{1}, stored: 1},
	} {
		before := end()
		positions := [bus.Partitions]uint64(slices.Repeat([]uint64{before}, bus.Partitions))
		positions[7] -= c.behind
		await := func(ctx context.Context, seq uint64) error {
			if c.stuck {
				<-ctx.Done()
				return ctx.Err()
			}
			positions[7] = seq
			return nil
		}
		f := &fence{bus: b, draft: source{await, func() [bus.Partitions]uint64 { return positions }}}
		if c.busyAgo != 0 {
			f.busyAt.Store(new(time.Now().Add(-c.busyAgo)))
		}
		var last uint64
		wrote := f.try(t.Context(), func(publish publisher) {
			for _, n := range c.writes {
				last, _ = publish(t.Context(), []*nats.Msg{msg(), msg()}[:n]...)
			}
		})
		if busy := f.busyAt.Load() != nil && c.busyAgo != busyTime; busy != c.busy {
			t.Errorf("%s: the bus is taken for busy: %t", c.name, busy)
		}
		if stored := end() - before; stored != c.stored || wrote != (stored > 0) || wrote && last != end() {
			t.Errorf("%s: it stored %d of %d after %d, the last at %d, and wrote is %t", c.name, stored, c.stored, before, last, wrote)
		}
	}

	// Nobody answers for this subject, as for a stream during an election.
	f := &fence{bus: b, draft: source{positions: func() (none [bus.Partitions]uint64) { return none }}}
	var err error
	wrote := f.try(t.Context(), func(publish publisher) { _, err = publish(t.Context(), &nats.Msg{Subject: "nowhere"}) })
	if wrote || err == nil {
		t.Errorf("a write that no stream answers counts as made, with the error %v", err)
	}
}
