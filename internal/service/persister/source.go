package persister

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

// A source is the system's state as the mirror reads it. Heads reads three
// lists, from which every summary is then made, so a sync asks nothing about an
// agent whose ledger has not grown.
type source struct {
	query.Client
	took atomic.Int64 // How long the latest call of Heads took.

	// The rest belong to the sync in hand, of which a mirror runs one at a time.
	ledgers   map[string]ledger.Head
	standings map[string]trust.Standing
	open      map[string][]format.Commitment // By obligor.
	counted   map[string]format.Refusals     // Of each ledger's first Total entries.
}

func newSource(b *bus.Bus) *source {
	return &source{Client: query.NewClient(b), counted: map[string]format.Refusals{}}
}

func (s *source) cost() time.Duration { return time.Duration(s.took.Load()) }

func (s *source) Origin(context.Context) (string, error) { return s.Bus.Messages.ID, nil }

func (s *source) Heads(ctx context.Context) (_ map[string]format.Head, err error) {
	defer func(began time.Time) { s.took.Store(int64(time.Since(began))) }(time.Now())
	// The tracker is asked first, since the other two follow it.
	s.open, s.standings = map[string][]format.Commitment{}, map[string]trust.Standing{}
	err = each(ctx, s.Reader, views.Commitments, listing.Filter{State: commitment.Live}, func(c events.Commitment) {
		if c.Obligor != "" {
			s.open[c.Obligor] = append(s.open[c.Obligor], format.Commitment{Channel: c.Channel, CorrelationID: c.CorrelationID})
		}
	})
	if err == nil {
		err = each(ctx, s.Reader, views.Standings, listing.Filter{}, func(t trust.Standing) { s.standings[t.Agent] = t })
	}
	if err == nil {
		s.ledgers, err = s.readLedgers(ctx)
	}
	if err != nil {
		return nil, err
	}
	heads := headsOf(s.ledgers)
	for agent := range s.standings {
		heads[agent] = headOf(s.ledgers[agent])
	}
	for agent := range s.open {
		heads[agent] = headOf(s.ledgers[agent])
	}
	return heads, nil
}

func headOf(h ledger.Head) format.Head { return format.Head{Entries: int(h.Entries), Hash: h.Hash} }

func headsOf(ledgers map[string]ledger.Head) map[string]format.Head {
	heads := make(map[string]format.Head, len(ledgers))
	for agent, h := range ledgers {
		heads[agent] = headOf(h)
	}
	return heads
}

// each passes visit every row that f selects.
func each[V any](ctx context.Context, r views.Reader, q views.Paged[V], f listing.Filter, visit func(V)) error {
	f.Limit = listing.MaxLimit
	for row, err := range listing.All(ctx, f, func(ctx context.Context, f listing.Filter) (listing.Page[V], error) { return q.AskAlone(ctx, r, f) }) {
		if err != nil {
			return err
		}
		visit(row)
	}
	return nil
}

// readLedgers may be called during a sync.
func (s *source) readLedgers(ctx context.Context) (map[string]ledger.Head, error) {
	ledgers := map[string]ledger.Head{}
	return ledgers, each(ctx, s.Reader, views.Heads, listing.Filter{}, func(h ledger.Head) { ledgers[h.Agent] = h })
}

func (s *source) Records(ctx context.Context, agent string, from, limit int) ([]refusal.Record, error) {
	records, err := views.Records.AskAlone(ctx, s.Reader, ledger.Span{Agent: agent, From: uint64(from)})
	return records[:min(len(records), limit)], err
}

func (s *source) Summary(ctx context.Context, agent string) (format.Summary, error) {
	standing := s.standings[agent]
	refusals, err := s.count(ctx, agent)
	return format.Summary{Trust: trustOf(standing), RestoredAsOf: standing.Restored, Refusals: refusals, Open: s.open[agent]}, err
}

func trustOf(s trust.Standing) format.Trust {
	if s.Agent == "" {
		return format.Trust{Overall: format.Weights{Score: 0.5}} // The score that everyone starts with.
	}
	weights := func(s trust.Score) format.Weights {
		return format.Weights{Score: s.Score, For: s.For, Against: s.Against}
	}
	t := format.Trust{AsOf: s.AsOf, Overall: weights(s.Score), Capabilities: map[string]format.Weights{}}
	for _, c := range s.Capabilities {
		t.Capabilities[c.Capability] = weights(c)
	}
	return t
}

// count tells an agent's holdouts from its derived entries. The head has their
// sum, so entries are read only until all are accounted for, and only once.
func (s *source) count(ctx context.Context, agent string) (format.Refusals, error) {
	head, n := s.ledgers[agent], s.counted[agent]
	for n.Holdouts+n.Derived < int(head.Withheld) {
		page, err := s.Records(ctx, agent, n.Total, int(head.Entries)-n.Total)
		if err != nil || len(page) == 0 {
			return n, err
		}
		for _, r := range page {
			if r.Derived {
				n.Derived++
			} else if r.Holdout {
				n.Holdouts++
			}
		}
		n.Total += len(page)
	}
	n.Total = int(head.Entries)
	s.counted[agent] = n
	return n, nil
}
