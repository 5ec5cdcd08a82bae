package receiver_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/traces"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/front/receiver"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type rig struct {
	*testing.T
	bus *bus.Bus
}

func newRig(t *testing.T) rig {
	t.Parallel()
	server := must(embedded.Start(embedded.Options{Dir: t.TempDir(), Addr: "127.0.0.1:0", Token: "token", NoSync: true, Log: zerolog.Nop()}))
	t.Cleanup(server.Stop)
	conn := must(nats.Connect(server.URL(), nats.Token("token")))
	t.Cleanup(conn.Close)
	return rig{t, must(bus.Open(t.Context(), conn, bus.Options{}))}
}

// run runs a replica until ctx is done.
func (r rig) run(ctx context.Context, c receiver.Config) *receiver.Receiver {
	c.Bus, c.Log, c.Quiet = r.bus, zerolog.Nop(), 50*time.Millisecond
	if c.Allow == nil {
		c.Allow = func(string, events.Message) error { return nil }
	}
	replica := receiver.New(c)
	var running sync.WaitGroup
	running.Go(func() { _ = replica.Run(ctx) })
	r.Cleanup(running.Wait)
	return replica
}

func (r rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting until %s", what)
		}
	}
}

// words returns those of the stored messages.
func (r rig) words() string {
	var words []string
	for seq := range must(r.bus.Messages.End(r.Context())).Seq {
		if m, err := r.bus.Message(r.Context(), seq+1); err == nil && m.Word != "" {
			words = append(words, string(m.Word))
		}
	}
	return strings.Join(words, " ")
}

func (r rig) waiting() uint64 { return must(r.bus.Spans(r.Context(), true)).CachedInfo().State.Msgs }

func one(trace int, spans ...traces.Span) map[string][]traces.Span {
	return map[string][]traces.Span{fmt.Sprintf("%032x", trace): spans}
}

var (
	welder = traces.Span{ID: "0000000000000001", Kind: traces.Agent, Name: "welder", Output: strings.Repeat("x", 1000)}
	weld   = traces.Span{ID: "0000000000000002", Parent: welder.ID, Kind: traces.Tool, Name: "weld", Owner: "welder"}
)

func (r rig) accept(replica *receiver.Receiver, spans map[string][]traces.Span) {
	r.Helper()
	if err := replica.Accept(r.Context(), "", spans); err != nil {
		r.Fatal(err)
	}
}

func TestAnotherReplicaFinishesAClaim(t *testing.T) {
	r := newRig(t)
	life, die := context.WithCancel(t.Context())
	first := r.run(life, receiver.Config{Allow: func(string, events.Message) error {
		die() // It has claimed the trace, and stored nothing.
		return nil
	}})
	r.accept(first, one(1, welder))
	<-life.Done()
	r.accept(first, one(1, weld))

	r.run(t.Context(), receiver.Config{Lease: 100 * time.Millisecond})
	r.eventually("the claim's spans are told, and then the late one", func() bool { return r.words() == "COMMAND DONE EVENT" })
	r.eventually("only the marked spans are kept", func() bool { return r.waiting() == 1 })
}

func TestAKilledAgentIsRecordedWhenItsTraceIsOver(t *testing.T) {
	r := newRig(t)
	r.accept(r.run(t.Context(), receiver.Config{Keep: time.Second}), one(1, weld))
	r.eventually("nothing waits", func() bool { return r.waiting() == 0 })
	if got := r.words(); got != "COMMAND STATUS STATUS" {
		t.Errorf("the record has %q", got)
	}
}

func TestWhatWaitsIsBounded(t *testing.T) {
	r := newRig(t)
	config := receiver.Config{Bus: r.bus, MaxBytes: 10 << 10}
	idle, taken := receiver.New(config), 0
	for ; ; taken++ {
		err := idle.Accept(t.Context(), "", one(taken+1, welder))
		if errors.Is(err, receiver.ErrFull) {
			break
		}
		if err != nil || taken > 10 {
			t.Fatalf("after %d traces: %v", taken, err)
		}
	}
	// What is told is small, but would fill the room too if it were kept for the hour.
	replica := r.run(t.Context(), config)
	r.eventually("many more are taken", func() bool {
		if replica.Accept(t.Context(), "", one(taken+1, welder)) == nil {
			taken++
		}
		return taken == 60
	})
	r.eventually("all that were taken are told, once", func() bool { return r.words() == strings.TrimSpace(strings.Repeat("COMMAND DONE ", taken)) })
}

func TestALargeTraceTakesSeveralRecords(t *testing.T) {
	r, spans := newRig(t), []traces.Span{welder}
	for i := range 1500 {
		spans = append(spans, traces.Span{ID: fmt.Sprintf("%016x", i+2), Parent: welder.ID, Kind: traces.Model, Input: strings.Repeat("x", 2000)})
	}
	last := weld
	last.ID = "ffffffffffffffff"
	r.accept(r.run(t.Context(), receiver.Config{}), one(1, append(spans, last)...))
	r.eventually("its first span and its last are told together", func() bool { return r.words() == "COMMAND STATUS DONE" })
}
