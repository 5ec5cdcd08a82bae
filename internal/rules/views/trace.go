package views

import (
	"context"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
)

const excerptBytes = 300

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
		err := r.addJudgements(ctx, task)
		for i, step := range task.Steps {
			if err == nil && step.Word != "" {
				task.Steps[i].Content, err = r.Excerpt(ctx, step.Seq)
			}
		}
		if err == nil {
			err = r.fillIn(ctx, task.Subtasks)
		}
		if err != nil {
			return err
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
	return err
}

// Excerpt returns the start of a message's text.
func Excerpt(m events.Message) string {
	text := m.Content
	if m.Word == events.WordReview {
		text = strings.TrimSuffix(string(m.Verdict)+": "+text, ": ")
	}
	if len(text) > excerptBytes {
		text = strings.ToValidUTF8(text[:excerptBytes], "") + "…"
	}
	return text
}
