package views

import (
	"context"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
)

// Summary counts what needs attention in f's window, with up to f.Limit rows of each kind.
func (r Reader) Summary(ctx context.Context, f listing.Filter) (listing.Summary, error) {
	sum, err := summaries[Ingest].AskAlone(ctx, r, listing.SummaryQuery{Filter: f, First: true})
	for _, service := range r.asked(Attestor, Verifier) {
		if err != nil {
			return sum, err
		}
		var own listing.Summary
		own, err = summaries[service].AskAlone(ctx, r, listing.SummaryQuery{Filter: f, Handover: sum.Handover})
		sum.Add(own, f.Limit)
	}
	for _, g := range sum.Kinds {
		if err == nil {
			err = r.addDetails(ctx, g.Newest)
		}
	}
	return sum, err
}

// Outlines returns as much of each commitment's task as says whether to believe how it
// ended: its attestations, checks and findings, and those of its subtasks.
func (r Reader) Outlines(ctx context.Context, commitments []events.Commitment) ([]commitment.Task, error) {
	var ids []uint64
	for _, c := range commitments {
		ids = append(ids, c.ID)
	}
	tasks, err := outlines.AskAlone(ctx, r, ids)
	if err != nil {
		return nil, err
	}
	for i := range tasks {
		tasks[i].Commitment.WaitingOn = commitments[i].WaitingOn
	}
	for some := range slices.Chunk(closedAmong(tasks), listing.DefaultLimit) {
		if err := r.addDossiers(ctx, some); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func closedAmong(tasks []commitment.Task) (closed []*commitment.Task) {
	for i := range tasks {
		if !tasks[i].Commitment.State.Live() {
			closed = append(append(closed, &tasks[i]), closedAmong(tasks[i].Subtasks)...)
		}
	}
	return closed
}

func (r Reader) addDossiers(ctx context.Context, tasks []*commitment.Task) error {
	var closed []events.Commitment
	var unfinished []string // Under rules 1 it is the tracker that finds these.
	for _, task := range tasks {
		c := task.Commitment
		closed, unfinished = append(closed, c), append(unfinished, commitment.FindingID(events.FindingUnfinishedSubtask, c.Closed))
	}
	found, err := ownFindings.AskAlone(ctx, r, unfinished)
	for i, f := range found {
		if f.ID != "" {
			tasks[i].Findings = append(tasks[i].Findings, f)
		}
	}
	if err != nil || slices.Contains(r.Omit, Attestor) {
		return err
	}
	all, err := dossiers.AskAlone(ctx, r, closed)
	for i, d := range all {
		tasks[i].Attestations, tasks[i].Checks, tasks[i].Findings = d.Attestations, d.Checks, append(tasks[i].Findings, d.Findings...)
	}
	return err
}
