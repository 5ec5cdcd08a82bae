package query

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
)

const excerptBytes = 300

// Trace returns the latest requests under a correlation id, each with its
// timeline, its subtasks and what was found about it.
func (c Client) Trace(ctx context.Context, ref events.Ref) ([]commitment.Task, error) {
	tasks, err := Trace.Ask(ctx, c.Bus, ref)
	if err != nil {
		return nil, err
	}
	return tasks, FillIn(ctx, c, tasks)
}

// A Record has what the tracker does not know of its tasks.
type Record interface {
	Findings(context.Context, listing.Filter) (listing.Page[events.Finding], error)
	Attestations(context.Context, listing.Filter) (listing.Page[events.Attestation], error)
	// Excerpt returns the [Excerpt] of an accepted message.
	Excerpt(ctx context.Context, seq uint64) (string, error)
}

// FillIn gives tasks their findings, their attestations and their steps' content.
func FillIn(ctx context.Context, r Record, tasks []commitment.Task) error {
	for i := range tasks {
		task := &tasks[i]
		if err := addJudgements(ctx, r, task); err != nil {
			return err
		}
		for i := range task.Steps {
			if err := addContent(ctx, r, &task.Steps[i]); err != nil {
				return err
			}
		}
		if err := FillIn(ctx, r, task.Subtasks); err != nil {
			return err
		}
	}
	return nil
}

func addJudgements(ctx context.Context, r Record, task *commitment.Task) error {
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

func addContent(ctx context.Context, r Record, step *commitment.Step) (err error) {
	if step.Word != "" {
		step.Content, err = r.Excerpt(ctx, step.Seq)
	}
	return err
}

// Excerpt implements [Record].
func (c Client) Excerpt(ctx context.Context, seq uint64) (string, error) {
	record, err := c.Bus.Messages.Get(ctx, seq)
	if errors.Is(err, bus.ErrNoRecord) {
		return "[redacted]", nil
	}
	m, _ := record.Message() // It was accepted, so it decodes.
	return Excerpt(m), err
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
