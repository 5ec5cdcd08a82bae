package calls

import (
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/embedded"
)

func TestACallBehindTheFenceStandsOnlyIfItWritesAtTheEnd(t *testing.T) {
	conn, stop, err := embedded.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	b := must(bus.Open(t.Context(), conn, bus.Options{}))
	end := func() uint64 { return must(b.Messages.End(t.Context())).Seq }
	msg := func() *nats.Msg {
		return &nats.Msg{Subject: events.Message{Channel: "shop", Sender: "welder"}.Subject(b.Prefix), Data: []byte("{}")}
	}
	for _, c := range []struct {
		name      string
		behind    uint64        // One partition of the draft is, by so many records.
		failedAgo time.Duration // Zero for never.
		writes    []int         // How many messages each has.
		stored    uint64
	}{
		{name: "at the end", writes: []int{1}, stored: 1},
		{name: "several writes", writes: []int{2, 1}, stored: 3},
		{name: "no write"},
		{name: "behind", behind: 1, writes: []int{2, 1}},
		{name: "just after a failure", failedAgo: -time.Hour, writes: []int{1}},
		{name: "long after a failure", failedAgo: busyTime, writes: []int{1}, stored: 1},
	} {
		before := end()
		positions := [bus.Partitions]uint64(slices.Repeat([]uint64{before}, bus.Partitions))
		positions[7] -= c.behind
		f := &fence{bus: b, positions: func() [bus.Partitions]uint64 { return positions }}
		if c.failedAgo != 0 {
			f.failed.Store(new(time.Now().Add(-c.failedAgo)))
		}
		var last uint64
		stands := f.try(func(publish publisher) {
			for _, n := range c.writes {
				last, _ = publish(t.Context(), []*nats.Msg{msg(), msg()}[:n]...)
			}
		})
		if stored := end() - before; stored != c.stored || stands != (stored > 0) || stands && last != end() {
			t.Errorf("%s: it stored %d of %d after %d, the last at %d, and stands is %t", c.name, stored, c.stored, before, last, stands)
		}
		if c.behind > 0 && f.failed.Load() == nil {
			t.Errorf("%s: the next call would try again", c.name)
		}
	}
}
