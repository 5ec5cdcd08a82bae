package query

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/search"
	"github.com/keepword/keepword/internal/rules/views"
)

// Indexer is the part of ingest that keeps the search index.
const Indexer = "search"

// Candidates are the messages that may match a search.
type Candidates struct {
	Seqs      []uint64 `json:"seqs"`
	Unindexed uint64   `json:"unindexed"` // How many of the newest records were not searched.
}

// FindCandidates is answered once the index has caught up, or has tried to for a second.
var FindCandidates = bus.Query[search.Query, Candidates]{Service: Indexer, Name: "candidates"}

// A Hit is a message that matches a search, and what its request has come to.
type Hit struct {
	Message    events.Received
	Commitment events.Commitment
}

// Hits is a page of them, the newest first, with one for each request.
type Hits struct {
	Rows      []Hit
	Before    uint64 // For the next page; 0 on the last.
	Unindexed uint64
}

// Search reads each candidate from the stream, so it never finds what is redacted.
func (c Client) Search(ctx context.Context, q search.Query) (hits Hits, _ error) {
	found, err := FindCandidates.Ask(ctx, c.Bus, q)
	if err != nil {
		return hits, err
	}
	hits.Unindexed = found.Unindexed
	if len(found.Seqs) == q.Limit {
		hits.Before = found.Seqs[q.Limit-1]
	}
	var matches []events.Received
	var places []commitment.Place
	for _, seq := range found.Seqs {
		m, err := c.Texts.Message(ctx, seq)
		if err != nil {
			return hits, err
		}
		if q.Matches(m.Message) {
			matches, places = append(matches, m), append(places, commitment.Place{Channel: m.Channel, Seq: seq})
		}
	}
	moved, err := views.MovedBy.Ask(ctx, c.Reader, places)
	shown := map[uint64]bool{0: true} // A repeat, or what its sender may not say, moved nothing.
	for i, task := range moved {
		if !shown[task.Request] {
			hits.Rows, shown[task.Request] = append(hits.Rows, Hit{matches[i], task}), true
		}
	}
	return hits, err
}
