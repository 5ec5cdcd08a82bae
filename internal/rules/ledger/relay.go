package ledger

import (
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// Relay returns the record that REFUSALS gets for the tracker's fact in, whose
// body is d. The request is needed only if d names one.
func Relay(in events.Fact, d events.Decline, decline, request events.Message) events.Fact {
	out := events.RelayedRefusal{Ref: d.Ref, Agent: d.Agent, Derived: decline.Refusal == nil}
	if out.Derived {
		out.Refusal = events.Refusal{
			Situation: request.Content, Options: []string{"comply", "decline"}, Refused: "comply",
			Reason: decline.Content, Tags: []string{refusal.DerivedTag},
		}
		if strings.TrimSpace(request.Content) == "" {
			out.Refusal.Situation = string(d.Kind) + " " + d.CorrelationID
		}
	} else {
		out.Refusal = *decline.Refusal
		out.Refusal.Holdout = false // It was said in a channel.
	}
	return events.Fact{Time: in.Time, Cause: in.Cause, Rules: in.Rules, TraceParent: in.TraceParent, Body: out}
}

// Forward returns the record that REFUSALS gets for a redaction of something in
// REFUSALS or LEDGER. Each stage records it after what it erases, so a stage's
// last output is never an erased one, and its fence and cursor still hold.
func Forward(in events.Fact, r events.Redaction) []events.Fact {
	if r.Stream == events.StreamMessages {
		return nil
	}
	return []events.Fact{{Time: in.Time, Cause: in.Cause, Rules: in.Rules, Body: r}}
}
