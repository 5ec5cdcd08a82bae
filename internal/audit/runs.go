package audit

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
)

// runs follows the work behind each DONE as it passes, since a file's texts are not kept.
type runs struct {
	live map[uint64]*doubt.Recorder // By request.
	done map[uint64]*doubt.Run      // By commitment.
}

// note follows a transition, with the message in hand, which is its cause unless a timer is.
func (r runs) note(f events.Fact, t *events.Transition, m *events.Message) {
	if t.Request == f.Cause.Seq && t.Word == t.Kind {
		if parent := r.live[t.Parent]; parent != nil {
			parent.AddOrder(*m)
		}
		if t.Kind == events.WordCommand {
			r.live[t.Request] = new(doubt.Recorder)
		}
	}
	run := r.live[t.Request]
	if run == nil {
		return
	}
	if t.Word != "" && m != nil {
		run.Add(*m)
	}
	if t.State == events.StateFulfilled {
		r.done[t.ID] = run.Run()
	}
	if commitment.HasEnded(t.State) {
		delete(r.live, t.Request)
	}
}

// Cases returns every DONE that nobody has looked at, and those that doubt learns from. It needs [Options.Runs].
func (s State) Cases(ctx context.Context) ([]doubt.Case, error) {
	cases, _, err := s.Reader.Cases(ctx, listing.Filter{}, 0)
	for i := range cases {
		if cases[i].Run = s.runs[cases[i].Commitment]; s.runs == nil && err == nil { // A bundle's texts are kept.
			cases[i].Run, err = s.Run(ctx, cases[i].Commitment)
		}
	}
	return cases, err
}
