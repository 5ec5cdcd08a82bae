package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
)

// The most that a user's policy may put on the record.
const (
	maxText       = 1000 // bytes
	maxViolations = 100
)

// A ruling is a decision to record, and why it falls short if it does.
type ruling struct {
	attest.Decision
	failure error
	// after is the commitment that the DONE was to follow, if that is still pending.
	after uint64
	// unfinished says that the DONE came with a subtask unfinished.
	unfinished bool
	checks     []events.CheckResult
}

// HasChecks reports whether the default policy has evidence to look at for a transition.
// If not, all that is asked of the [Record] is a DONE's subtasks.
func HasChecks(t *events.Transition) bool { return t.Word == events.WordDone && (t.Expects || t.Cites) }

// consult puts a closing word to the policy.
func (j Judge) consult(ctx context.Context, d *decision, t *events.Transition) (ruling, error) {
	record := &evidence{Record: j.Record, tx: d.tx, channel: t.Channel, request: t.Request, before: d.in.Cause.Seq, forgotten: d.horizon.Through}
	c := attest.CommitmentContext{
		Channel: t.Channel, CorrelationID: t.CorrelationID, CommitmentID: t.ID, Kind: t.Kind,
		Requester: t.Requester, Capability: t.Capability, Rules: d.rules, Confidence: new(d.settings.Confidence), Evidence: record,
	}
	checked := HasChecks(t)
	if checked || j.Policy != nil {
		var requestErr, replyErr error
		c.Request, requestErr = j.Record.Message(ctx, t.Request)
		c.Reply, replyErr = j.Record.Message(ctx, record.before)
		switch err := cmp.Or(requestErr, replyErr); {
		case err != nil && !errors.Is(err, ErrErased):
			return ruling{}, err
		case err != nil && checked:
			return ruling{failure: err}, nil
		}
	}

	var r ruling
	if j.Policy != nil {
		d.byPolicy = true
		r.Decision, r.failure = guarded(ctx, j.Policy, t, c)
	}
	if errors.Is(r.failure, ErrSlow) {
		return ruling{}, r.failure
	}
	if j.Policy == nil || r.failure != nil {
		// A policy that fails must not let off what the protocol flags.
		table, err := attest.DefaultPolicy{}.Decide(ctx, t.Word, t.Agent, c)
		r = ruling{Decision: table, failure: cmp.Or(r.failure, err)}
		if r.failure != nil && r.Verdict == events.Sound {
			r.Decision = attest.Decision{}
		}
	}
	if checked && d.rules >= events.Rules2 && r.Verdict != "" {
		r.checks = checkEach(ctx, c, t.Cites, j.Policy == nil && r.Verdict == events.Sound)
	}
	if id := c.Request.Expect.Fulfilled; id != "" && r.Verdict == events.Sound {
		r.after = record.pendingUnder(ctx, id)
	}
	// An outage of ours, or a shutdown, says nothing about the agent.
	return r, cmp.Or(record.err, ctx.Err())
}

// guarded calls a user's policy and holds it to its contract.
func guarded(ctx context.Context, p attest.Policy, t *events.Transition, c attest.CommitmentContext) (d attest.Decision, err error) {
	defer func() {
		// What a policy says as it fails may quote a message, so only the log has it.
		if recover() != nil {
			d, err = attest.Decision{}, errors.New("the policy panicked (see the attestor's log)")
		}
	}()
	d, err = p.Decide(ctx, t.Word, t.Agent, c)
	switch {
	case errors.Is(err, ErrSlow):
		return d, err
	case err != nil:
		return d, errors.New("the policy failed (see the attestor's log)")
	case d.Verdict != "" && d.Verdict != events.Sound && d.Verdict != events.Flagged:
		return d, fmt.Errorf("the policy gave the verdict %.32q, which is neither SOUND nor FLAGGED", d.Verdict)
	case !(d.Confidence >= 0 && d.Confidence <= 1):
		return d, fmt.Errorf("the policy gave the confidence %v, which is outside 0 to 1", d.Confidence)
	case d.Basis != "" && d.Basis != events.Claimed && d.Basis != events.Checked && d.Basis != events.Reviewed:
		return d, fmt.Errorf("the policy gave the unknown basis %.32q", d.Basis)
	}
	d.Reason = Clip(d.Reason)
	d.Violations = slices.Clone(d.Violations[:min(len(d.Violations), maxViolations)])
	for i, v := range d.Violations {
		if v.Kind != events.ExecutionConsistency {
			v.Kind = events.DataFaithfulness
		}
		d.Violations[i] = events.Violation{Kind: v.Kind, Description: Clip(v.Description), Evidence: Clip(v.Evidence)}
	}
	return d, nil
}

// Clip makes someone else's text fit for the record: valid UTF-8, and short.
func Clip(s string) string {
	if len(s) > maxText {
		s = s[:maxText] + "…"
	}
	return strings.ToValidUTF8(s, "")
}
