package replay

import (
	"context"
	"errors"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// whatIf judges the messages afresh under other settings, and sets the trust
// that results beside what was recorded.
func (r *run) whatIf(ctx context.Context, recorded report.States) ([]Change, error) {
	tracker, err1 := r.open("other-tracker")
	attestor, err2 := r.open("other-attestor")
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	for partition := range bus.Partitions {
		f := events.Fact{Body: r.otherSettings(events.Settings{})}
		commitment.Apply(tracker.Tx, partition, f)
		judge.Apply(attestor.Tx, partition, f)
	}
	tracked := r.outputs(proof.Commitments)
	for leaf := range r.inputs(events.StreamMessages).all() {
		if r.tooLate(leaf) {
			break
		}
		facts, _ := tracked.of(leaf)
		if err := r.judgeAfresh(ctx, tracker, attestor, leaf, facts); err != nil {
			return nil, err
		}
	}
	var agents []string
	for _, tx := range []*state.Tx{recorded.Attestor, attestor.Tx} {
		scores, err := listing.Collect(listing.Filter{}, func(f listing.Filter) (listing.Page[trust.Score], error) {
			return trust.List(tx, f, recorded.Clock), tx.Err()
		})
		if err != nil {
			return nil, err
		}
		for _, score := range scores {
			agents = append(agents, score.Agent)
		}
	}
	slices.Sort(agents)
	var changes []Change
	for _, agent := range slices.Compact(agents) {
		changes = append(changes, Change{judge.Explain(recorded.Attestor, agent, recorded.Clock).Score, judge.Explain(attestor.Tx, agent, recorded.Clock).Score})
	}
	return changes, nil
}

// otherSettings keeps the remote checks of the time, whose answers are on record.
func (r *run) otherSettings(recorded events.Settings) events.Settings {
	s := *r.Settings
	s.Checks = recorded.Checks
	return s
}

func (r *run) judgeAfresh(ctx context.Context, tracker, attestor *store.Tx, leaf proof.Record, recorded []output) error {
	in := commitment.Input{Partition: partitionOf(leaf), Seq: leaf.Seq, Time: leaf.Time}
	var sighted bool
	in.Message, in.Body, sighted = read(leaf)
	if leaf.Kind == "settings" {
		then, _ := in.Body.(events.Settings)
		in.Body = r.otherSettings(then)
	}
	fired, decided := track(tracker.Tx, in)
	if !sighted {
		decided = ownEffects(recorded)
	}
	for _, f := range decided {
		commitment.Apply(tracker.Tx, in.Partition, f)
	}
	for _, f := range slices.Concat(fired, decided) {
		judged, err := judge.Judge{Record: &evidence{run: r, tracker: tracker.Tx}}.Decide(ctx, attestor.Tx, in.Partition, f)
		if err != nil {
			return err
		}
		for _, out := range judged {
			judge.Apply(attestor.Tx, in.Partition, out)
		}
	}
	return errors.Join(flushIfLarge(ctx, tracker), flushIfLarge(ctx, attestor))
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
