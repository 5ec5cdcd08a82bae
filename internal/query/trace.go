package query

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/commitment"
	"github.com/keepword/keepword/internal/listing"
)

const excerptBytes = 300

// Trace returns the latest requests under a correlation id, each with its
// timeline, its subtasks and what was found about it.
func (c Client) Trace(ctx context.Context, ref events.Ref) ([]commitment.Task, error) {
	tasks, err := Trace.Ask(ctx, c.Bus, ref)
	if err != nil {
		return nil, err
	}
	return tasks, c.fillIn(ctx, tasks)
}

func (c Client) fillIn(ctx context.Context, tasks []commitment.Task) error {
	for i := range tasks {
		task := &tasks[i]
		if err := c.addJudgements(ctx, task); err != nil {
			return err
		}
		for i := range task.Steps {
			if err := c.addContent(ctx, &task.Steps[i]); err != nil {
				return err
			}
		}
		if err := c.fillIn(ctx, task.Subtasks); err != nil {
			return err
		}
	}
	return nil
}

func (c Client) addJudgements(ctx context.Context, task *commitment.Task) error {
	// The id may have been used for other requests too.
	foreign := func(id uint64) bool {
		return !slices.ContainsFunc(task.Steps, func(s commitment.Step) bool { return s.Commitment == id })
	}
	f := listing.Filter{
		Channel: task.Commitment.Channel, CorrelationID: task.Commitment.CorrelationID,
		Since: task.Steps[0].Time, Limit: listing.MaxLimit,
	}
	findings, err := c.Findings(ctx, f)
	if err != nil {
		return err
	}
	task.Findings = slices.DeleteFunc(findings.Rows, func(f events.Finding) bool { return foreign(f.Commitment) })
	attestations, err := c.Attestations(ctx, f)
	task.Attestations = slices.DeleteFunc(attestations.Rows, func(a events.Attestation) bool { return foreign(a.Commitment) })
	return err
}

func (c Client) addContent(ctx context.Context, step *commitment.Step) error {
	if step.Word == "" {
		return nil
	}
	record, err := c.Bus.Messages.Get(ctx, step.Seq)
	if errors.Is(err, bus.ErrNoRecord) {
		step.Content = "[redacted]"
		return nil
	}
	m, _ := record.Message() // It was accepted, so it decodes.
	if step.Content = m.Content; m.Word == events.WordReview {
		step.Content = strings.TrimSuffix(string(m.Verdict)+": "+m.Content, ": ")
	}
	if len(step.Content) > excerptBytes {
		step.Content = strings.ToValidUTF8(step.Content[:excerptBytes], "") + "…"
	}
	return err
}
