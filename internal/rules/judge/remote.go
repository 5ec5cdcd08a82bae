package judge

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

var (
	pending  = state.Numbered[wait]("pending")                  // By commitment.
	awaiting = state.Named[int]("awaiting")                     // How many of those each agent has.
	unproven = state.Numbered[[]events.CheckResult]("unproven") // The checks of a DONE that one of them left unverified.
)

// A wait is a DONE whose verdict is pending. A check moves from Checks to the
// attestation's as it answers.
type wait struct {
	events.CheckPending
	TraceParent string
}

// ChecksFor returns the remote checks that c's obligor's DONE is put to, by name.
func ChecksFor(s events.Settings, c events.Commitment) (chosen map[string]events.RemoteCheck) {
	fits := func(pattern, name string) bool { return pattern == "" || name != "" && events.Matches(pattern, name) }
	for name, check := range s.Checks {
		ok := name == c.Capability
		if cmp.Or(check.Capability, check.Agent, check.Channel) != "" {
			ok = fits(check.Capability, c.Capability) && fits(check.Agent, c.Obligor) && fits(check.Channel, c.Channel)
		}
		if ok {
			if chosen == nil {
				chosen = map[string]events.RemoteCheck{}
			}
			chosen[name] = check
		}
	}
	return chosen
}

// Questions returns the checks that p still waits for, by name. The one check of
// rules 1 has no name, and nor has a wait for nothing but another commitment.
func Questions(p events.CheckPending) map[string]events.RemoteCheck {
	if len(p.Checks) == 0 {
		return map[string]events.RemoteCheck{"": p.Check}
	}
	return p.Checks
}

// Pending returns the DONEs that wait for a remote check, in order.
func Pending(tx *state.Tx) (checks []events.CheckPending) {
	for _, w := range pending.Scan(tx, state.Range{}) {
		checks = append(checks, w.CheckPending)
	}
	slices.SortFunc(checks, func(a, b events.CheckPending) int { return cmp.Compare(a.Reply, b.Reply) })
	return checks
}

// with returns w once it has an answer.
func (w wait) with(answer events.CheckAnswer) wait {
	if answer.Check == "" {
		return w
	}
	w.Checks = maps.Clone(w.Checks)
	delete(w.Checks, answer.Check)
	w.Attestation.Checks = append(slices.Clip(w.Attestation.Checks),
		events.CheckResult{Name: answer.Check, Remote: true, Outcome: answer.Outcome, Why: answer.Evidence, Output: answer.Output})
	return w
}

func applyPending(tx *state.Tx, w wait) {
	pending.Put(tx, w.Attestation.Commitment, w)
	awaiting.Update(tx, w.Attestation.Agent, func(n int) int { return n + 1 })
}

func applyAnswer(tx *state.Tx, answer events.CheckAnswer) {
	w, ok := pending.Get(tx, answer.Commitment)
	if !ok {
		return
	}
	if w = w.with(answer); len(w.Checks) > 0 {
		pending.Put(tx, answer.Commitment, w)
		return
	}
	pending.Delete(tx, answer.Commitment)
	awaiting.Update(tx, w.Attestation.Agent, func(n int) int { return n - 1 })
	if slices.ContainsFunc(w.Attestation.Checks, func(r events.CheckResult) bool { return r.Outcome == events.Unanswered }) {
		unproven.Put(tx, answer.Commitment, w.Attestation.Checks)
	}
}

// answer records a check's answer, and with the last gives the verdict. Only the
// first answer of each counts.
func (d *decision) answer(answer events.CheckAnswer) {
	w, ok := pending.Get(d.tx, answer.Commitment)
	if _, asked := Questions(w.CheckPending)[answer.Check]; !ok || !asked {
		return
	}
	d.in.TraceParent, d.inferred = w.TraceParent, w.Attestation.Inferred
	d.emit(answer)
	if w = w.with(answer); len(w.Checks) > 0 {
		return
	}

	a := w.Attestation
	if w.Check.Subject != "" || answer.Check != "" {
		a.Basis, a.Reason = events.Checked, "said DONE and passed the remote check"
	}
	failed, unanswered := weigh(w, answer)
	if before, _ := Get(d.tx, w.After); before.Verdict == events.Flagged && !before.Revoked {
		failed = []events.Violation{unfaithful(fmt.Sprintf("commitment %q must have been fulfilled", before.CorrelationID), "its closing word was flagged")}
		a.Checks = withFailed(a.Checks, expectFulfilled)
	}
	switch {
	case len(failed) > 0:
		a.Verdict, a.Confidence, a.HalfLife = events.Flagged, d.settings.Confidence.FalseDone, d.settings.HalfLife.Against
		a.Reason, a.Violations = "said DONE against the evidence", failed
		d.attest(a)
	case len(unanswered) > 0:
		d.unverified(a.Ref, a.Commitment, a.Agent, a.Word, strings.Join(unanswered, "; "))
	case falseDones.Has(d.tx, a.Commitment):
		// Its requester challenged it meanwhile, which would have revoked a SOUND.
		d.emit(a, events.Revocation{Ref: a.Ref, Attestation: a.ID})
	default:
		d.emit(a)
	}
}

// weigh puts into words the remote checks that failed, and those that gave no answer.
func weigh(w wait, last events.CheckAnswer) (failed []events.Violation, unanswered []string) {
	note := func(check string, outcome events.CheckOutcome, evidence string) {
		if outcome == events.Failed {
			failed = append(failed, unfaithful(check+" must pass", "it failed"+strings.TrimSuffix(": "+evidence, ": ")))
		} else if outcome != events.Passed {
			unanswered = append(unanswered, check+" "+evidence)
		}
	}
	if last.Check == "" {
		note("the remote check on "+w.Check.Subject, last.Outcome, last.Evidence)
	}
	for _, r := range w.Attestation.Checks {
		if r.Remote {
			note(fmt.Sprintf("the check %q", r.Name), r.Outcome, r.Why)
		}
	}
	return failed, unanswered
}

func unfaithful(description, evidence string) events.Violation {
	return events.Violation{Kind: events.DataFaithfulness, Description: description, Evidence: evidence}
}
