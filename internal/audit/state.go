package audit

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
)

// A State is the state at the end of an audit. It answers the questions that a
// [query.Client] does, for one goroutine at a time.
type State struct {
	report.States
	rejected []report.Rejected
	excerpts map[uint64]string
}

// Report returns the state.
func (r State) Report(ctx context.Context, depth report.Depth) (report.Report, error) {
	whole, err := report.Gather(ctx, r.States, depth)
	for i := range whole.Refusals {
		whole.Refusals[i].Hash = "" // Only a stream's salt and times can give one.
	}
	whole.Rejected = r.rejected
	return whole, err
}

// Totals returns the counts.
func (r State) Totals(ctx context.Context) (listing.Totals, error) {
	totals, err := r.States.Totals(ctx)
	totals.Rejected = uint64(len(r.rejected))
	return totals, err
}

// Rejections returns a page of the lines that are no messages, in the order
// read. A file stands for the stream, and a line for the sequence.
func (r State) Rejections(_ context.Context, f listing.Filter) (listing.Page[events.Rejection], error) {
	return listing.Take(func(yield func(string, events.Rejection) bool) {
		for i, line := range r.rejected {
			place := events.Cause{Stream: line.File, Seq: uint64(line.Line)}
			if key := state.Num(uint64(i)); key > f.After && !yield(key, events.Rejection{Cause: place, Field: line.Field, Reason: line.Reason}) {
				return
			}
		}
	}, f, func(events.Rejection) bool { return true }), nil
}

// Trace returns the latest requests under a correlation id.
func (r State) Trace(ctx context.Context, ref events.Ref) ([]commitment.Task, error) {
	tasks := commitment.Trace(r.Tracker, ref)
	return tasks, query.FillIn(ctx, r, tasks)
}

// Excerpt returns the start of a message's text, if [Options.Excerpts] was set.
func (r State) Excerpt(_ context.Context, seq uint64) (string, error) { return r.excerpts[seq], nil }

// Explain returns an agent's trust with what lies behind it.
func (r State) Explain(_ context.Context, agent string) (trust.Explanation, error) {
	return judge.Explain(r.Attestor, agent, r.Clock), nil
}

// Course returns an agent's trust over time.
func (r State) Course(_ context.Context, agent string) ([]trust.Point, error) {
	return trust.Course(r.Attestor, agent, r.Clock), nil
}

// Words returns how often an agent has said each word but REFUSAL.
func (r State) Words(_ context.Context, agent string) (map[events.Word]uint64, error) {
	return listing.Words(r.Tracker, agent), nil
}

// Rows returns a page of an agent's entries.
func (r State) Rows(_ context.Context, v ledger.View) (listing.Page[ledger.Row], error) {
	return ledger.Rows(r.Ledgers, v), nil
}

// Verdicts returns nothing, since a file has no identity checks.
func (State) Verdicts(context.Context, listing.Filter) (listing.Page[events.IdentityVerdict], error) {
	return listing.Page[events.IdentityVerdict]{}, nil
}
