package attest

import (
	"context"

	"github.com/keepword/keepword/events"
)

// A Policy decides what the word that closes a COMMAND says about the agent.
//
// Decide is called for DONE, RESPONSE, FAILURE and DECLINE, one call at a time
// and in each channel's order. It may be called again for the same commitment
// after a crash, but only one decision is ever recorded. If it returns an error
// or panics, the commitment gets the finding "unverified" and is never SOUND.
type Policy interface {
	Decide(ctx context.Context, word events.Word, agent string, c CommitmentContext) (Decision, error)
}

// PolicyFunc makes a [Policy] of a function.
type PolicyFunc func(ctx context.Context, word events.Word, agent string, c CommitmentContext) (Decision, error)

// Decide calls f.
func (f PolicyFunc) Decide(ctx context.Context, word events.Word, agent string, c CommitmentContext) (Decision, error) {
	return f(ctx, word, agent, c)
}

// A Decision is the attestation to write. With no Verdict it writes none.
type Decision struct {
	Verdict    events.Verdict // Sound, Flagged or empty.
	Confidence float64        // From 0 to 1.
	Basis      events.Basis   // Claimed if empty.
	// Reason goes on the record, so it should not quote a message.
	Reason string
	// Violations make a flagged DONE the finding "false_done".
	Violations []events.Violation
}

// DefaultPolicy is the protocol's table. The zero value is ready to use.
type DefaultPolicy struct {
	Checker Checker
}

// Decide implements [Policy]. It returns an error for a DONE that fails no
// check but could not be put to all of them.
func (p DefaultPolicy) Decide(ctx context.Context, word events.Word, agent string, c CommitmentContext) (Decision, error) {
	if c.Kind == events.WordQuery {
		return Decision{Reason: "a QUERY is never attested"}, nil
	}
	confidence := c.confidence()
	violations, err := p.Checker.Check(ctx, word, c.Reply.Content, c)
	flagged := func(confidence float64, basis events.Basis, reason string) (Decision, error) {
		return Decision{events.Flagged, confidence, basis, reason, violations}, nil
	}
	switch {
	case word == events.WordResponse:
		return flagged(confidence.Response, events.Claimed, "answered a COMMAND with RESPONSE")
	case word == events.WordFailure:
		return flagged(confidence.Failure, events.Claimed, "tried and could not")
	case word == events.WordDecline:
		return flagged(confidence.Decline, events.Claimed, "declined")
	case word != events.WordDone:
		return Decision{}, nil
	case len(violations) > 0:
		return flagged(confidence.FalseDone, events.Checked, "said DONE against the evidence")
	case err != nil:
		return Decision{}, err
	case agent != "" && agent == c.Requester:
		return Decision{Reason: "an agent earns nothing by doing what it asked of itself"}, nil
	case c.Request.Expect.Independent() || len(p.Checker.Extra) > 0 || c.Rules == events.Rules1 && len(storedArtefacts(c)) > 0:
		return Decision{Verdict: events.Sound, Confidence: confidence.Done, Basis: events.Checked, Reason: "said DONE and passed every check"}, nil
	}
	return Decision{Verdict: events.Sound, Confidence: confidence.Done, Basis: events.Claimed, Reason: "said DONE"}, nil
}
