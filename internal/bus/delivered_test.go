package bus_test

import (
	"slices"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/embedded"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openBus(t *testing.T) *bus.Bus {
	conn, stop, err := embedded.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return must(bus.Open(t.Context(), conn, bus.Options{}))
}

func TestWhatWasDeliveredIsTakenOnlyIfTheStreamStillHasIt(t *testing.T) {
	ctx, b := t.Context(), openBus(t)
	reader := must(b.Commitments.Follow(ctx, 1))
	defer reader.Stop()
	deliver := func(records int) {
		for range records {
			must(b.Publish(ctx, &nats.Msg{Subject: b.Subject("commitments", "0"), Data: []byte("x")}))
			<-reader.Records
		}
	}
	expect := func(from, to uint64, want ...uint64) {
		t.Helper()
		var got []uint64
		for _, r := range b.Commitments.TakeDelivered(ctx, from, to) {
			got = append(got, r.Seq)
		}
		if !slices.Equal(got, want) {
			t.Errorf("from %d to %d, took %v and not %v", from, to, got, want)
		}
	}
	deliver(1)
	expect(1, 1) // Nothing is kept until somebody asks.
	deliver(7)
	expect(1, 2) // The first is missing.
	expect(4, 5, 4, 5)
	if err := b.Commitments.Erase(ctx, 7); err != nil {
		t.Fatal(err)
	}
	expect(6, 7)
	must(b.Commitments.Follow(ctx, 100)).Stop()
	expect(8, 8) // An earlier reader may have had another server.
}

func TestADeliveredMessageIsDecodedOnceUnderEachRules(t *testing.T) {
	ctx, b := t.Context(), openBus(t)
	said := events.Message{ID: "1", Word: events.WordEvent, Sender: "ann", AgentVersion: "v7"}
	seq := must(b.Publish(ctx, &nats.Msg{Subject: said.Subject(b.Prefix), Data: must(said.Encode())}))
	reader := must(b.Messages.Follow(ctx, seq))
	defer reader.Stop()
	r := <-reader.Records
	copied := r
	if first, again := must(r.Message(events.Rules2)), must(copied.Message(events.Rules2)); first != again || first.AgentVersion != "v7" {
		t.Errorf("a record gave %+v, and its copy another message: %t", first, first != again)
	}
	if m := must(r.Message(events.Rules1)); m.AgentVersion != "" {
		t.Errorf("rules 1 read the version %q", m.AgentVersion)
	}
}
