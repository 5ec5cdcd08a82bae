package pipeline_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state/memstore"
)

// A family is a conversation of some size, whose cost must grow only as that does.
type family struct {
	name string
	size int
	talk func(size int) []events.Message
}

var families = []family{{"wide", 20000, wide}, {"deep", 5000, deep}}

// wide is a parent whose children all fail, the last first, and are then retried.
func wide(size int) []events.Message {
	talk := []events.Message{{Word: events.WordCommand, Sender: "boss", CorrelationID: "root", Target: "a", Timeout: time.Minute}}
	for _, end := range []events.Word{events.WordFailure, events.WordDone} {
		for i := range size / 2 {
			talk = append(talk, events.Message{Word: events.WordCommand, Sender: "a", CorrelationID: fmt.Sprint(i), Parent: "root", Target: "b", Timeout: time.Minute})
		}
		for i := range size / 2 {
			talk = append(talk, events.Message{Word: end, Sender: "b", CorrelationID: fmt.Sprint(size/2 - 1 - i)})
		}
	}
	return append(talk, events.Message{Word: events.WordDone, Sender: "a", CorrelationID: "root"})
}

// deep is a chain whose lower half is done. The rest expire, each one's end starting its parent's clock.
func deep(size int) (talk []events.Message) {
	agent := func(depth int) string { return fmt.Sprint("a", depth%50) }
	for i := range size {
		talk = append(talk, events.Message{
			Word: events.WordCommand, Sender: agent(i), CorrelationID: fmt.Sprint(i), Parent: fmt.Sprint(i - 1), Target: agent(i + 1), Timeout: time.Minute,
		})
	}
	for i := size - 1; i >= size/2; i-- {
		talk = append(talk, events.Message{Word: events.WordDone, Sender: agent(i + 1), CorrelationID: fmt.Sprint(i)})
	}
	return talk
}

// textless is a record for requests that have no checks, so that no message is read.
type textless struct{ pipeline.Tracked }

func (textless) Message(context.Context, uint64) (events.Message, error) {
	return events.Message{}, nil
}
func (textless) Artefact(context.Context, string, uint64) (string, error) { return "", nil }
func (textless) EntryID(context.Context, uint64) (string, error)          { return "", nil }

// judge runs a talk through the tracker and the attestor, and wants every commitment attested.
func (f family) judge(tb testing.TB, size int) {
	stores := map[string]memstore.Tx{views.Ingest: memstore.New(), views.Attestor: memstore.New()}
	states := pipeline.States{views.Ingest: stores[views.Ingest].Tx, views.Attestor: stores[views.Attestor].Tx}
	attested := 0
	local := pipeline.Local{States: states, Env: pipeline.Env{Record: textless{pipeline.Tracked{Reader: states.Reader(time.Time{})}}}}
	local.Passed = func(s *pipeline.Stage, f events.Fact) error {
		if _, ok := f.Body.(events.Attestation); ok {
			attested++
		}
		return stores[s.Service].FlushIfLarge()
	}
	local.Begin(0, events.Upgrade{Rules: events.Rules2})
	feed := func(in pipeline.Input) {
		local.Seq++
		in.Seq = local.Seq
		if err := local.Feed(tb.Context(), pipeline.Tracker, in); err != nil {
			tb.Fatal(err)
		}
	}
	start := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	for i, m := range f.talk(size) {
		m.ID, m.Channel = fmt.Sprint(i), "shop"
		feed(pipeline.Input{Time: start, Message: &m})
	}
	feed(pipeline.Input{Time: start.AddDate(1, 0, 0), Fact: events.Fact{Body: events.Tick{}}})
	if want := map[string]int{"wide": size + 1, "deep": size}[f.name]; attested != want {
		tb.Fatalf("%d attestations, want %d", attested, want)
	}
}

// Reading a stored row allocates, so this counts work without timing it.
func TestAFamilyCostsInProportionToItsSize(t *testing.T) {
	for _, f := range families {
		allocations := func(size int) float64 { return testing.AllocsPerRun(1, func() { f.judge(t, size) }) }
		ratio := allocations(f.size) / allocations(f.size/10)
		t.Logf("%s: %.1f times the allocations of a tenth", f.name, ratio)
		if ratio > 13 {
			t.Errorf("%s: ten times the size allocates %.1f times as often, want at most 13", f.name, ratio)
		}
	}
}

// BenchmarkFamily reports the time that a family takes, as a multiple of that for a tenth of it.
func BenchmarkFamily(b *testing.B) {
	for _, f := range families {
		b.Run(f.name, func(b *testing.B) {
			var tenths, whole time.Duration
			for b.Loop() {
				began := time.Now()
				for range 10 {
					f.judge(b, f.size/10)
				}
				between := time.Now()
				f.judge(b, f.size)
				tenths, whole = tenths+between.Sub(began), whole+time.Since(between)
			}
			b.ReportMetric(10*whole.Seconds()/tenths.Seconds(), "x-tenth")
		})
	}
}
