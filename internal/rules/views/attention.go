package views

import (
	"cmp"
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
	for some := range slices.Chunk(flatten(tasks), listing.DefaultLimit) {
		if err := cmp.Or(r.addOwnFindings(ctx, some), r.addDossiers(ctx, some)); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func flatten(tasks []commitment.Task) (all []*commitment.Task) {
	for i := range tasks {
		all = append(append(all, &tasks[i]), flatten(tasks[i].Subtasks)...)
	}
	return all
}

// addOwnFindings gives each task the one of the tracker's findings that bears on its state.
func (r Reader) addOwnFindings(ctx context.Context, tasks []*commitment.Task) error {
	ids := make([]string, len(tasks))
	for i, task := range tasks {
		switch c := task.Commitment; {
		case c.State.Live():
			ids[i] = commitment.FindingID(events.FindingStalled, c.ID)
		case c.State == events.StateExpired:
			ids[i] = commitment.FindingID(events.FindingExpired, c.ID)
		default: // Under rules 1 it is the tracker that finds these.
			ids[i] = commitment.FindingID(events.FindingUnfinishedSubtask, c.Closed)
		}
	}
	found, err1 := ownFindings.AskAlone(ctx, r, ids)
	reasons, err2 := acknowledgements.AskAlone(ctx, r, ids)
	for i, f := range found {
		if f.Acknowledged = reasons[f.ID]; f.ID != "" {
			tasks[i].Findings = append(tasks[i].Findings, f)
		}
	}
	return cmp.Or(err1, err2)
}

func (r Reader) addDossiers(ctx context.Context, tasks []*commitment.Task) error {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(task *commitment.Task) bool { return task.Commitment.State.Live() })
	if len(tasks) == 0 || slices.Contains(r.Omit, Attestor) {
		return nil
	}
	var closed []events.Commitment
	for _, task := range tasks {
		closed = append(closed, task.Commitment)
	}
	all, err := dossiers.AskAlone(ctx, r, closed)
	for i, d := range all {
		tasks[i].Attestations, tasks[i].Checks, tasks[i].Findings = d.Attestations, d.Checks, append(tasks[i].Findings, d.Findings...)
	}
	return err
}
