package replay

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
)

// whatIf judges the messages afresh under other settings, and sets the trust
// that results beside what was recorded.
func (r *run) whatIf(ctx context.Context, recorded views.Reader) ([]Change, error) {
	states := statesOf(r.other)
	other := states.Reader(recorded.Local[views.Ingest].Clock)
	local := &pipeline.Local{
		States: states, Env: pipeline.Env{Record: &evidence{Tracked: pipeline.Tracked{Reader: other}, run: r}},
		Passed: func(s *pipeline.Stage, _ events.Fact) error { return flushIfLarge(ctx, r.other[s.Service]) },
	}
	for partition := range bus.Partitions {
		local.Begin(partition, r.otherSettings(events.Settings{}))
	}
	tracked := r.newPass(pipeline.Tracker)
	for in := tracked.inputs[0]; in.ok; in.advance() {
		if r.tooLate(in.leaf) {
			break
		}
		facts, _ := tracked.outputs.of(in.leaf)
		if err := r.judgeAfresh(ctx, local, in.leaf, facts); err != nil {
			return nil, err
		}
	}
	return changes(ctx, recorded, other)
}

// otherSettings keeps the remote checks of the time, whose answers are on record.
func (r *run) otherSettings(recorded events.Settings) events.Settings {
	s := *r.Settings
	s.Checks = recorded.Checks
	return s
}

func (r *run) judgeAfresh(ctx context.Context, local *pipeline.Local, leaf record, recorded []output) error {
	in := inputOf(leaf)
	if leaf.Kind == "settings" {
		then, _ := leaf.fact().Body.(events.Settings)
		in.Stored, in.Fact.Body = nil, r.otherSettings(then)
	}
	err := local.Feed(ctx, pipeline.Tracker, in)
	if err == nil && !leaf.IsOpen() || bus.IsPermanent(err) {
		return local.Pass(ctx, pipeline.Tracker, in.Partition, ownEffects(recorded))
	}
	return err
}

// ownEffects returns what a message whose text is gone did to its commitment,
// less the timers that it happened to fire.
func ownEffects(recorded []output) (facts []events.Fact) {
	for _, o := range recorded {
		if t, _ := o.Body.(events.Transition); o.Body != nil && o.leaf.Kind != "finding" && t.State != events.StateExpired {
			facts = append(facts, o.Fact)
		}
	}
	return facts
}

// changes returns the trust of each agent that has any, in either state.
func changes(ctx context.Context, recorded, other views.Reader) (all []Change, _ error) {
	agents := map[string]bool{}
	for _, state := range []views.Reader{recorded, other} {
		for score, err := range listing.All(ctx, listing.Filter{}, state.Scores) {
			if err != nil {
				return nil, err
			}
			agents[score.Agent] = true
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(agents)) {
		was, err1 := recorded.Explain(ctx, trust.Question{Agent: agent})
		is, err2 := other.Explain(ctx, trust.Question{Agent: agent})
		if err := cmp.Or(err1, err2); err != nil {
			return nil, err
		}
		all = append(all, Change{was.Score, is.Score})
	}
	return all, nil
}
