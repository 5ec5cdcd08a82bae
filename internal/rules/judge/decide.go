package judge

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// A Judge decides on the tracker's facts.
type Judge struct {
	Policy attest.Policy // Nil for the default.
	Record Record
}

// ByPolicy follows the version of the rules in a fact that a user's policy decided.
const ByPolicy = "+policy"

// A decision gathers the facts of one input.
type decision struct {
	tx       *state.Tx
	in       events.Fact
	rules    events.Rules
	settings events.Settings
	horizon  terms.Horizon
	byPolicy bool // A user's policy was asked.
	inferred bool // An adapter chose the word that is being judged.
	facts    []events.Fact
}

// Decide returns what follows from one of the tracker's facts. It fails only
// when the record could not be read, and may then be tried again.
func (j Judge) Decide(ctx context.Context, tx *state.Tx, partition int, in events.Fact) ([]events.Fact, error) {
	if t, ok := in.Body.(events.Transition); ok && t.State.Live() {
		return nil, nil // There is nothing to say of work that is still owed.
	}
	d := &decision{tx: tx, in: in, rules: terms.Rules(tx, partition), settings: terms.Settings(tx, partition), horizon: terms.HorizonOf(tx, partition)}
	switch body := in.Body.(type) {
	case events.Transition:
		d.inferred = body.Inferred
		if err := j.transition(ctx, d, &body); err != nil {
			return nil, err
		}
	case events.Review:
		d.inferred = body.Inferred
		d.review(body)
	case events.CheckAnswer:
		d.answer(body)
	case events.Amendment:
		d.void(body)
	case events.Upgrade, events.Settings, events.Archiving, events.Forgetting:
		d.emit(body)
	case events.Balance:
		body.HalfLife = d.settings.HalfLife
		d.emit(body)
	}
	return d.facts, nil
}

func (j Judge) transition(ctx context.Context, d *decision, t *events.Transition) error {
	d.checkWord(t)
	if t.Kind != events.WordCommand {
		return nil
	}
	switch t.State {
	case events.StateFulfilled, events.StateFailed, events.StateDeclined:
		ruling, err := j.consult(ctx, d, t)
		if err == nil && t.HasSubtasks {
			ruling.unfinished, err = j.checkSubtasks(ctx, d, t)
		}
		if err != nil {
			return err
		}
		d.record(t, ruling)
	case events.StateExpired:
		d.expiry(t)
	}
	return nil
}

// checkWord flags the wrong word, whatever a policy makes of it.
func (d *decision) checkWord(t *events.Transition) {
	switch {
	case t.Word == events.WordResponse && t.Kind == events.WordCommand:
		d.find(events.FindingWrongWord, t.Ref, t.ID, t.Agent, `%s answered %s's COMMAND %q with RESPONSE, which does not say whether it was done. `+
			`It should have used DONE, FAILURE or DECLINE, or STATUS for "on it".`, t.Agent, t.Requester, t.CorrelationID)
	case t.Word == events.WordDone && t.Kind == events.WordQuery:
		d.find(events.FindingWrongWord, t.Ref, t.ID, t.Agent,
			"%s answered %s's QUERY %q with DONE. It should have used RESPONSE.", t.Agent, t.Requester, t.CorrelationID)
	}
}

// record writes down a policy's ruling on a closing word.
func (d *decision) record(t *events.Transition, r ruling) {
	if r.failure != nil {
		d.unverified(t.Ref, t.ID, t.Agent, t.Word, r.failure.Error())
	}
	remote := ChecksFor(d.settings, t.Commitment)
	if r.unfinished && r.Verdict == events.Sound && r.Basis != events.Checked && len(remote) == 0 {
		r.Decision = attest.Decision{Reason: "a subtask was unfinished, and no check of the requester's bears the DONE out"}
	}
	if r.Verdict == "" {
		d.emit(events.Abstention{Ref: t.Ref, Commitment: t.ID, Reason: r.Reason})
		return
	}
	a := d.attestation(t.Commitment, r.Verdict, r.Confidence, r.Reason)
	a.Word, a.Basis, a.Violations, a.Reasoned, a.Checks = t.Word, cmp.Or(r.Basis, events.Claimed), r.Violations, t.Reasoned, r.checks
	// Waiting for the other's check makes the verdict the same however late it is asked.
	if (len(remote) > 0 || r.after != 0) && t.Word == events.WordDone && a.Verdict == events.Sound {
		p := events.CheckPending{Ref: t.Ref, Checks: remote, After: r.after, Request: t.Request, Reply: d.in.Cause.Seq, Attestation: a}
		if d.rules == events.Rules1 {
			p.Check, p.Checks = remote[t.Capability], nil
		}
		d.emit(p)
		return
	}
	d.attest(a)
}

// attest emits the attestation of a closing word, and its finding if the
// evidence was against a DONE.
func (d *decision) attest(a events.Attestation) {
	d.emit(a)
	if a.Word != events.WordDone || a.Verdict != events.Flagged || len(a.Violations) == 0 {
		return
	}
	const shown = 3
	var against []string
	for _, v := range a.Violations[:min(len(a.Violations), shown)] {
		against = append(against, v.Description+", but "+strings.TrimRight(v.Evidence, "."))
	}
	if more := len(a.Violations) - shown; more > 0 {
		against = append(against, fmt.Sprintf("and %d more", more))
	}
	format := "%s said DONE for %s's COMMAND %q against the evidence: %s. If it could not be done, the word is FAILURE."
	if d.inferred {
		format = "%s ended %s's COMMAND %q with no error, but the evidence is against a DONE: %s."
	}
	d.falseDone(a, format, a.Agent, a.Requester, a.CorrelationID, strings.Join(against, "; "))
}

// falseDone makes the finding, unless the commitment has it already.
func (d *decision) falseDone(a events.Attestation, format string, args ...any) {
	if !falseDones.Has(d.tx, a.Commitment) {
		d.find(events.FindingFalseDone, a.Ref, a.Commitment, a.Agent, format, args...)
	}
}

func (d *decision) unverified(ref events.Ref, id uint64, agent string, word events.Word, why string) {
	d.find(events.FindingUnverified, ref, id, agent, "%s's %s for %q could not be verified, so it earns no trust: %s.",
		agent, word, ref.CorrelationID, why)
}

// excuses gives the reason why an expiry is held against nobody.
var excuses = map[events.Excuse]string{
	"":                     "nobody had a chance to do it",
	events.ExcuseRequester: "its requester left too little time",
	events.ExcuseOutage:    "keepword was down when it was due",
}

func (d *decision) expiry(t *events.Transition) {
	if t.Agent == "" {
		d.emit(events.Abstention{Ref: t.Ref, Commitment: t.ID, Reason: excuses[t.Excuse]})
		return
	}
	a := d.attestation(t.Commitment, events.Flagged, d.settings.Confidence.Expired, "let it expire")
	if t.Agent != t.Obligor {
		a.Reason, a.AgentVersion = "handed it off too late, or to nobody", ""
	}
	a.Agent, a.Basis, a.Time = t.Agent, events.Checked, t.Due
	d.emit(a)
}

func (d *decision) review(r events.Review) {
	confidence := d.settings.Confidence
	own, _ := Get(d.tx, r.ID)
	sound := own.Verdict == events.Sound && !own.Revoked
	write := func(verdict events.Verdict, confidence float64, reason string) events.Attestation {
		a := d.attestation(r.Commitment, verdict, confidence, reason)
		a.ID, a.Word, a.Basis, a.Reviewer, a.Drawn = d.in.Cause.Seq, events.WordReview, events.Reviewed, r.Reviewer, r.Drawn
		d.emit(a)
		return a
	}
	switch {
	case r.Verdict == events.Endorse && sound:
		write(events.Endorsed, confidence.Endorse, "endorsed by "+r.Reviewer)
	case r.Verdict == events.Endorse:
	case r.Reviewer != r.Requester:
		write(events.Challenged, confidence.Challenge, "challenged by "+r.Reviewer)
	default:
		a := write(events.Challenged, confidence.RequesterChallenge, "challenged by its requester")
		if sound {
			d.emit(events.Revocation{Ref: r.Ref, Attestation: own.ID})
		}
		d.falseDone(a, "%s closed the COMMAND %q as done, but its requester %s says that it was not. If it could not be done, the word is FAILURE.",
			r.Obligor, r.CorrelationID, r.Requester)
	}
}

func (d *decision) void(amendment events.Amendment) {
	for _, id := range amendment.Void {
		a, ok := Get(d.tx, id)
		// Whether any other is still there depends on how far the sweep has come.
		stays := !a.Time.Before(d.horizon.Before) || amendment.Spared == d.horizon.Through
		if ok && stays && a.Voided == "" && a.Channel == amendment.Channel {
			d.emit(events.Revocation{Ref: a.Ref, Attestation: id, Voided: amendment.Reason})
		}
	}
}

func (d *decision) attestation(c events.Commitment, verdict events.Verdict, confidence float64, reason string) events.Attestation {
	return events.Attestation{
		ID: c.ID, Ref: c.Ref, Commitment: c.ID, Agent: c.Obligor, AgentVersion: c.AgentVersion, Requester: c.Requester, Capability: c.Capability,
		Verdict: verdict, Confidence: confidence, Reason: reason, Time: d.in.Time, HalfLife: d.settings.HalfLife.Of(verdict), Inferred: d.inferred,
	}
}

func (d *decision) find(kind events.FindingKind, ref events.Ref, id uint64, agent, format string, args ...any) {
	d.emit(events.Finding{
		ID: commitment.FindingID(kind, id), Ref: ref, Kind: kind, Agent: agent,
		Commitment: id, Time: d.in.Time, Text: fmt.Sprintf(format, args...) + commitment.InferredNote(d.inferred), Inferred: d.inferred,
	})
}

func (d *decision) emit(bodies ...events.Body) {
	label := d.rules.String()
	if d.byPolicy {
		label += ByPolicy
	}
	for _, body := range bodies {
		d.facts = append(d.facts, events.Fact{Time: d.in.Time, Cause: d.in.Cause, Rules: label, TraceParent: d.in.TraceParent, Body: body})
	}
}
