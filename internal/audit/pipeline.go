package audit

import (
	"cmp"
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/memstore"
)

// A pipeline is the three stages with a function call in place of each stream.
// Every channel is in one partition, since a file has one clock.
type pipeline struct {
	tracker, attestor, ledgers memstore.Tx
	waiting                    *state.Tx // The ids of messages that wait for the clock to start.

	*record
	clock time.Time
	seq   uint64 // The last input's, in either stream.

	excerpts map[uint64]string // By sequence; nil unless they are to be kept.
}

func newPipeline(o Options) *pipeline {
	p := &pipeline{tracker: memstore.New(), attestor: memstore.New(), ledgers: memstore.New(), waiting: state.New(nil)}
	p.record = newRecord(p.tracker.Tx, o.Artefacts)
	if o.Excerpts {
		p.excerpts = map[uint64]string{}
	}
	o.Settings.Checks = nil // There is no bus to ask on.
	settings := events.Fact{Body: o.Settings}
	commitment.Apply(p.tracker.Tx, 0, settings)
	judge.Apply(p.attestor.Tx, 0, settings)
	return p
}

func (p *pipeline) isDuplicate(m *events.Message) bool {
	switch {
	case p.clock.IsZero():
		return dedupe.Seen(p.waiting, m)
	case m.Word == events.WordRefusal:
		return dedupe.Seen(p.ledgers.Tx, m)
	}
	return dedupe.Seen(p.tracker.Tx, m)
}

// expect notes a message that will be handled once the clock has started.
func (p *pipeline) expect(m *events.Message) {
	if accepted, repeat := dedupe.Admit(p.waiting, m, events.Cause{}, p.clock); repeat == nil {
		dedupe.Apply(p.waiting, accepted)
	}
}

func (p *pipeline) message(ctx context.Context, m *events.Message) error {
	if m.Word == events.WordRefusal {
		return p.enter(m, nil)
	}
	return p.track(ctx, m, nil)
}

// track gives one input to the tracker, and what it decides to the other stages.
func (p *pipeline) track(ctx context.Context, m *events.Message, body events.Body) error {
	p.seq++
	in := commitment.Input{Seq: p.seq, Time: p.clock, Message: m, Body: body}
	for fired := commitment.Fire(p.tracker.Tx, in); fired != nil; fired = commitment.Fire(p.tracker.Tx, in) {
		if err := p.pass(ctx, fired); err != nil {
			return err
		}
	}
	p.inHand = in
	if m != nil && p.excerpts != nil {
		p.excerpts[in.Seq] = query.Excerpt(*m)
	}
	return p.pass(ctx, commitment.Decide(p.tracker.Tx, in))
}

func (p *pipeline) pass(ctx context.Context, facts []events.Fact) error {
	for _, f := range facts {
		commitment.Apply(p.tracker.Tx, 0, f)
		judged, err := judge.Judge{Record: p.record}.Decide(ctx, p.attestor.Tx, 0, f)
		if err != nil {
			return err
		}
		for _, out := range judged {
			judge.Apply(p.attestor.Tx, 0, out)
		}
		if d, ok := f.Body.(events.Decline); ok {
			if err := p.enter(nil, ledger.Relay(f, d, *p.inHand.Message, p.requests[d.Request]).Body); err != nil {
				return err
			}
		}
		p.note(f)
	}
	return cmp.Or(p.tracker.FlushIfLarge(), p.attestor.FlushIfLarge())
}

// enter gives one input to the ledger. The entry needs no id, since no hash is shown.
func (p *pipeline) enter(m *events.Message, body events.Body) error {
	p.seq++
	facts, err := ledger.Decide(p.ledgers.Tx, ledger.Input{Seq: p.seq, Time: p.clock, Message: m, Body: body})
	for _, f := range facts {
		ledger.Apply(p.ledgers.Tx, 0, f)
	}
	return cmp.Or(err, p.ledgers.FlushIfLarge())
}
