package replay

import (
	"iter"
	"math"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/pipeline"
)

// A step is an input and what was recorded for it, decoded. Making one needs no state.
type step struct {
	in       record
	input    pipeline.Input
	recorded []output
	strays   []record
}

func (s *step) size() int {
	bytes := len(s.in.Text) + len(s.in.Bytes)
	for i := range s.recorded {
		bytes += len(s.recorded[i].leaf.Text) + len(s.recorded[i].leaf.Bytes)
	}
	return bytes
}

// steps yields those of a pass up to a stop, in any one goroutine. A failure is left with the spools.
func (r *run) steps(p *pass, stop Stop) iter.Seq2[step, error] {
	versions := r.versions[p.stage.In]
	return func(yield func(step, error) bool) {
		for h := p.inputs.earliest(); h != nil && stop.isBefore(h.leaf); h = p.inputs.earliest() {
			next := step{in: h.leaf, input: inputOf(h.leaf)}
			h.advance()
			if stored, ok := next.input.Stored.(bus.Record); ok {
				d := &decoded{Record: stored, rules: versions.At(stored.Seq)}
				d.message, d.fact, d.err = stored.Decode(d.rules)
				next.input.Stored = d
			}
			next.recorded, next.strays = p.outputs.of(next.in)
			if !yield(next, nil) {
				return
			}
		}
	}
}

// checkMessage holds the input to its envelope, if it is an open record of MESSAGES.
func (r *run) checkMessage(s *step) {
	if d, open := s.input.Stored.(*decoded); open && s.in.Stream == events.StreamMessages {
		r.checkEnvelope(s.in.Record, bundle.DecodedEnvelope(s.in.Stream, d.Record, d.message))
	}
}

// checkMessages stands in for the tracker's replay, where there can be none.
func (r *run) checkMessages() {
	for next := range r.steps(r.newPass(pipeline.Tracker), Stop{Through: math.MaxUint64}) {
		r.checkMessage(&next)
	}
}

// inputOf returns a record as a stage takes it. One that is closed still moves the clock.
func inputOf(leaf record) pipeline.Input {
	in := pipeline.Input{Partition: inputPartition(leaf), Seq: leaf.Seq, Time: leaf.Time}
	switch {
	case leaf.Transition != nil:
		in.Fact = leaf.fact()
	case leaf.IsOpen():
		in.Stored = bundle.Stored(leaf.Record)
	default:
		in.Fact.Body = events.Tick{}
	}
	return in
}

// decoded implements [pipeline.Stored] for a record that has been decoded already,
// under the rules that its stream says were in force.
type decoded struct {
	bus.Record
	rules   events.Rules
	message *events.Message
	fact    events.Fact
	err     error
}

func (d *decoded) FactType() string {
	if d.FromAgent() || d.IsRejected() || d.err != nil {
		return d.Record.FactType()
	}
	return d.fact.Type()
}

func (d *decoded) Decode(rules events.Rules) (*events.Message, events.Fact, error) {
	if rules != d.rules && d.FromAgent() {
		return d.Record.Decode(rules) // The stage's own record says otherwise.
	}
	return d.message, d.fact, d.err
}
