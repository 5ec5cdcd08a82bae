package replay

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// A Stop is a point at which a replay lets its state be used.
type Stop struct {
	// Through and Refusals are the last sequences of MESSAGES and REFUSALS to replay first.
	Through, Refusals uint64
	Reached           func(context.Context, Reached) error
}

// Reached is a replay at a stop.
type Reached struct {
	snapshot.Cut
	State snapshot.State
	Cull  terms.Cull // What the bundle's start had forgotten.
	// SoFar is what has been found up to here.
	SoFar Verification
}

// A pass is how far one stage has been replayed.
type pass struct {
	stage   *pipeline.Stage
	apply   func(*state.Tx, int, events.Fact)
	inputs  queue
	outputs queue
	written snapshot.Partitions
	taken   uint64 // The sequence of the last input.
	fault   *Fault // The first.
}

func (r *run) newPass(s *pipeline.Stage) *pass {
	p := &pass{stage: s, apply: s.Apply, inputs: r.inputs(s), outputs: r.outputs(s.Out)}
	begins := r.begins()
	switch s {
	case pipeline.Tracker:
		p.written = begins.Tracker
		if r.check != nil || len(r.Stops) > 0 { // A snapshot has agents' mail too.
			p.apply = func(tx *state.Tx, partition int, f events.Fact) {
				commitment.Deliver(tx, f)
				s.Apply(tx, partition, f)
			}
		}
	case pipeline.Attestor:
		p.written = begins.Attestor
	}
	for partition, h := range p.inputs {
		h.skipWhile(func(in record) bool { return in.Seq <= lastInput(begins, s, partition) })
	}
	for partition, h := range p.outputs {
		h.skipWhile(func(out record) bool { return r.start != nil && out.Input <= lastInput(begins, s, partition) })
	}
	return p
}

// lastInput returns the last sequence of a stage's input, in a partition, that a cut covers.
func lastInput(c snapshot.Cut, s *pipeline.Stage, partition int) uint64 {
	if s.In == proof.Commitments {
		return c.Tracker[partition].Written
	}
	return c.Covered[s.In]
}

// startsLedgersLate reports whether the bundle has only where the ledgers stood at its start.
func (r *run) startsLedgersLate() bool { return r.begins().Covered[events.StreamRefusals] > 0 }

// stops returns them all in order, with the end as the last.
func (r *run) stops() []Stop {
	stops := slices.Clone(r.Stops)
	if c := r.check; c != nil && r.Until.IsZero() {
		stops = append(stops, Stop{c.Through, c.Covered[events.StreamRefusals], r.checkSnapshot})
	}
	slices.SortStableFunc(stops, func(a, b Stop) int { return cmp.Compare(a.Through, b.Through) })
	if r.start != nil && r.start.End != nil {
		return append(stops, Stop{Through: r.start.End.Through, Refusals: r.start.End.Covered[events.StreamRefusals]})
	}
	return append(stops, Stop{Through: math.MaxUint64, Refusals: math.MaxUint64})
}

// isBefore reports whether an input is to be replayed before a stop.
func (s Stop) isBefore(in record) bool {
	if in.Stream == events.StreamRefusals {
		return in.Seq <= s.Refusals
	}
	return causeOf(in) <= s.Through
}

// causeOf returns the sequence of the message that an input is, or follows from.
func causeOf(in record) uint64 {
	if in.Stream == proof.Commitments {
		return in.Input
	}
	return in.Seq
}

// waiting returns the sequence before the first output that has not been replayed.
func (p *pass) waiting() uint64 {
	first := uint64(math.MaxUint64)
	for _, h := range p.outputs {
		if h.ok {
			first = min(first, h.leaf.Seq-1)
		}
	}
	return first
}

// cut returns where the passes stand.
func (r *run) cut(passes []*pass) snapshot.Cut {
	begins := r.begins()
	c := snapshot.Cut{Through: max(begins.Through, passes[0].taken), Time: cmp.Or(r.clock, begins.Time), Covered: map[string]uint64{}, Last: map[string]uint64{}}
	c.Covered[events.StreamMessages], c.Last[events.StreamMessages] = c.Through, c.Through
	for _, p := range passes {
		last := begins.Last[p.stage.Out]
		for _, partition := range p.written {
			last = max(last, partition.Written)
		}
		c.Covered[p.stage.Out], c.Last[p.stage.Out] = min(last, p.waiting()), last
		switch p.stage {
		case pipeline.Tracker:
			c.Tracker = p.written
		case pipeline.Attestor:
			c.Attestor = p.written
		case pipeline.Ledger: // Agents write to its input too.
			taken := max(begins.Covered[p.stage.In], p.taken)
			c.Covered[p.stage.In], c.Last[p.stage.In] = taken, max(c.Last[p.stage.In], taken)
		}
	}
	return c
}
