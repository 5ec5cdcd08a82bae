package attestor

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
)

// A countingRecord gives each request one subtask, whose sequence is the next.
type countingRecord struct {
	pipeline.Record
	asked atomic.Int64
	away  atomic.Bool
}

func (r *countingRecord) Subtasks(_ context.Context, q commitment.SubtasksQuery) (page listing.Page[commitment.Subtask], _ error) {
	r.asked.Add(1)
	if r.away.Load() {
		return page, errors.New("the tracker is away")
	}
	page.Rows = []commitment.Subtask{{Request: q.Request + 1}}
	return page, nil
}

func TestSubtasksAreAskedForAheadAndOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		record := new(countingRecord)
		p := &prefetcher{Record: record}
		see := func(request uint64) {
			done := events.Commitment{Kind: events.WordCommand, Request: request, Closed: request + 5}
			text, err := events.Fact{Body: events.Transition{Commitment: done, HasSubtasks: true}}.Encode()
			if err != nil {
				t.Fatal(err)
			}
			p.see(t.Context(), bus.Record{Data: text})
			synctest.Wait()
		}
		expect := func(request uint64, asked int64) {
			t.Helper()
			page, err := p.Subtasks(t.Context(), commitment.SubtasksQuery{Request: request, Closed: request + 5})
			if err != nil || page.Rows[0].Request != request+1 || record.asked.Load() != asked {
				t.Fatalf("request %d has %v after %d questions, and the error is %v", request, page.Rows, record.asked.Load(), err)
			}
		}
		for n := range uint64(maxPrefetched + 1) {
			see(10 * n)
		}
		expect(10, maxPrefetched)
		expect(10*maxPrefetched, maxPrefetched+1) // There was no room for this one.

		record.away.Store(true)
		see(5000)
		record.away.Store(false)
		expect(5000, maxPrefetched+3)
	})
}
