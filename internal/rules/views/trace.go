package views

import (
	"cmp"
	"context"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
)

// Trace returns the latest requests under a correlation id, each with its
// timeline, its subtasks and what was found about it.
func (r Reader) Trace(ctx context.Context, ref events.Ref) ([]commitment.Task, error) {
	tasks, err := trace.Ask(ctx, r, ref)
	if err != nil {
		return nil, err
	}
	return tasks, r.fillIn(ctx, tasks)
}

// fillIn gives tasks what the tracker does not know of them: their findings,
// their attestations and their steps' content.
func (r Reader) fillIn(ctx context.Context, tasks []commitment.Task) error {
	for i := range tasks {
		task := &tasks[i]
		err := cmp.Or(r.addJudgements(ctx, task), r.addWaitingOn(ctx, &task.Commitment))
		if err == nil {
			err = r.addMessages(ctx, task)
		}
		if err == nil {
			err = r.fillIn(ctx, task.Subtasks)
		}
		if err != nil {
			return err
		}
		for _, sub := range task.Subtasks {
			task.Usage = task.Usage.Plus(sub.Usage)
		}
	}
	return nil
}

// addMessages gives a task what only its messages hold. Work that an adapter told
// of afterwards gets the times at which it was done.
func (r Reader) addMessages(ctx context.Context, task *commitment.Task) error {
	told := false
	for i := range task.Steps {
		step := &task.Steps[i]
		if step.Word == "" {
			continue
		}
		m, err := r.Texts.Message(ctx, step.Seq)
		if err != nil {
			return err
		}
		step.Content, task.Usage = Excerpt(m, StepBytes), task.Usage.Plus(m.Usage)
		hasTime := m.Inferred && !m.Time.IsZero()
		told = told || i == 0 && hasTime
		if told && hasTime {
			step.Time = m.Time
			if step.Seq == task.Commitment.Closed {
				task.Commitment.Ended = m.Time
			}
		}
	}
	return nil
}

func (r Reader) addJudgements(ctx context.Context, task *commitment.Task) error {
	// The id may have been used for other requests too.
	foreign := func(id uint64) bool {
		return !slices.ContainsFunc(task.Steps, func(s commitment.Step) bool { return s.Commitment == id })
	}
	f := listing.Filter{
		Channel: task.Commitment.Channel, CorrelationID: task.Commitment.CorrelationID,
		Since: task.Steps[0].Time, Limit: listing.MaxLimit,
	}
	findings, err := r.Findings(ctx, f)
	if err != nil {
		return err
	}
	task.Findings = slices.DeleteFunc(findings.Rows, func(f events.Finding) bool { return foreign(f.Commitment) })
	attestations, err := r.Attestations(ctx, f)
	task.Attestations = slices.DeleteFunc(attestations.Rows, func(a events.Attestation) bool { return foreign(a.Commitment) })
	if c := task.Commitment; err == nil && c.State == events.StateFulfilled && c.Kind == events.WordCommand && !slices.Contains(r.Omit, Attestor) {
		var ruled judge.Ruling
		ruled, err = r.Ruling(ctx, judge.RulingQuery{Commitment: c})
		task.Checks = ruled.Checks
	}
	return err
}
