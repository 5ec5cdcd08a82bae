package attestor

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
)

// maxPrefetched bounds the answers that are on their way or waiting.
const maxPrefetched = 64

// A prefetcher is a record that asks the tracker for a DONE's subtasks as soon as that DONE
// is delivered, so that the attestor does not stand still for each answer in turn.
// The answer is about the past, and so the same whenever it is asked for.
type prefetcher struct {
	pipeline.Record

	mu      sync.Mutex
	fetches []*fetch // In the order of their DONEs. Guarded by mu.
}

type fetch struct {
	query commitment.SubtasksQuery
	done  chan struct{} // Closed once the rest is set.
	page  listing.Page[commitment.Subtask]
	err   error
}

// see looks at an input that is yet to be decided. Missing one costs only time.
func (p *prefetcher) see(ctx context.Context, in bus.Record) {
	if !bytes.Contains(in.Data, []byte(`"has_subtasks"`)) {
		return
	}
	fact, _ := in.Fact() // The stage will meet any fault.
	t, _ := fact.Body.(events.Transition)
	p.mu.Lock()
	defer p.mu.Unlock()
	if !t.HasSubtasks || t.Kind != events.WordCommand || len(p.fetches) == maxPrefetched {
		return
	}
	f := &fetch{query: commitment.SubtasksQuery{Request: t.Request, Closed: t.Closed}, done: make(chan struct{})}
	p.fetches = append(p.fetches, f)
	go func() {
		defer close(f.done)
		f.page, f.err = p.Record.Subtasks(ctx, f.query)
	}()
}

// Subtasks implements [pipeline.Record].
func (p *prefetcher) Subtasks(ctx context.Context, q commitment.SubtasksQuery) (listing.Page[commitment.Subtask], error) {
	if f := p.take(q); f != nil {
		select {
		case <-f.done:
			if f.err == nil {
				return f.page, nil
			}
		case <-ctx.Done():
		}
	}
	return p.Record.Subtasks(ctx, q)
}

// take returns the fetch for a query, or nil. It drops those for earlier DONEs.
func (p *prefetcher) take(q commitment.SubtasksQuery) (found *fetch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fetches = slices.DeleteFunc(p.fetches, func(f *fetch) bool {
		if f.query == q {
			found = f
		}
		return f.query.Closed <= q.Closed
	})
	return found
}
