package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
)

// A standing says who holds a task, or whether to believe how it ended. Its
// sentence follows the holder's name.
type standing struct {
	Tone     tone
	Headline string
	Sentence string
	Reason   string
}

func (v visit) standingOf(task commitment.Task) standing {
	c := task.Commitment
	switch {
	case c.State.Live():
		return liveStanding(task)
	case c.State != events.StateFulfilled:
		return unmetStanding(task)
	case c.Kind == events.WordQuery:
		return standing{plain, "Answered", "answered it.", ""}
	case v.absent[views.Attestor] != "":
		return standing{warn, "Its verdict is unknown", "closed it. Whether to believe that cannot be shown.", v.absent[views.Attestor]}
	}
	return credence(task)
}

func liveStanding(task commitment.Task) standing {
	c := task.Commitment
	stall, _ := findingOf(task, events.FindingStalled)
	switch silent := commitment.IsSilent(c); {
	case c.Obligor == "" && stall.Acknowledged != "":
		return standing{plain, "Unclaimed, and acknowledged", "has yet to take it up.", "Acknowledged: " + stall.Acknowledged}
	case c.Obligor == "":
		return standing{warn, "Unclaimed", "has yet to take it up.", c.WaitingOn}
	case silent && stall.Acknowledged != "":
		return standing{plain, "Stalled, and acknowledged", "holds it now.", "Acknowledged: " + stall.Acknowledged}
	case silent:
		return standing{warn, "Stalled", "holds it now, and has gone silent on it.", c.WaitingOn}
	case c.Waiting:
		return standing{busy, "Waiting", "holds it now, and waits for something that it asked for.", c.WaitingOn}
	case c.State == events.StateOpen:
		return standing{busy, "Asked", "holds it now, and has not yet replied.", c.WaitingOn}
	}
	return standing{busy, "In hand", "holds it now.", ""}
}

func unmetStanding(task commitment.Task) (s standing) {
	c := task.Commitment
	switch c.State {
	case events.StateExpired:
		return expiredStanding(task)
	case events.StateFailed:
		s = standing{bad, "Failed", "tried and could not.", ""}
		if c.Retried {
			s.Reason = "A later request stands for it."
		}
	case events.StateDeclined:
		s = standing{warn, "Declined", "will not do it.", ""}
	case events.StateDelegated:
		s = standing{plain, "Handed off", "no longer owes it.", ""}
	default:
		s = standing{plain, "Cancelled", "no longer owes it.", ""}
	}
	if a, ok := voidedOf(task); ok {
		s.Reason = strings.TrimSpace(s.Reason + " " + voiding(a))
	}
	if s.Reason != "" {
		s.Tone = plain
	}
	return s
}

// expiredStanding takes care not to blame a holder for another's fault.
func expiredStanding(task commitment.Task) standing {
	c := task.Commitment
	s := standing{bad, "Expired", "held it when it fell due.", ""}
	if c.Obligor == "" {
		s.Sentence = "did not take it up before it was due."
	}
	f, _ := findingOf(task, events.FindingExpired)
	a, attested := attestationOf(task, func(a events.Attestation) bool { return a.Verdict == events.Flagged })
	switch voided, isVoided := voidedOf(task); {
	case isVoided:
		s.Tone, s.Reason = plain, fmt.Sprintf("It was held against %s. %s", voided.Agent, voiding(voided))
	case !attested:
		s.Reason = f.Text // It says so if the fault is the requester's, or nobody's.
	case a.Agent != c.Obligor:
		s.Reason = fmt.Sprintf("That is held against %s, who %s.", a.Agent, a.Reason)
	}
	if f.Settled != "" {
		s.Tone, s.Reason = plain, strings.TrimSpace(s.Reason+" "+f.Settled)
	}
	return s
}

// credence says how far to believe that a fulfilled COMMAND was done. It goes
// by what still counts, the worst first.
func credence(task commitment.Task) standing {
	if a, ok := attestationOf(task, func(a events.Attestation) bool { return a.Verdict == events.Flagged && a.Word != events.WordResponse }); ok {
		return standing{bad, "Do not believe this DONE", "said DONE, and the evidence is against it.", objection(a)}
	}
	if a, ok := attestationOf(task, trust.ShowsLie); ok {
		return standing{bad, "Do not believe this DONE", "said DONE.", objection(a)}
	}
	if a, ok := attestationOf(task, func(a events.Attestation) bool { return a.Verdict == events.Challenged }); ok {
		return standing{bad, "This DONE was challenged", "said DONE.", objection(a)}
	}
	if wrong, ok := findingOf(task, events.FindingWrongWord); ok || slices.ContainsFunc(task.Steps, func(s commitment.Step) bool { return s.Word == events.WordResponse }) {
		return standing{warn, "Never said DONE", "answered with RESPONSE, which does not say whether it was done.", wrong.Settled}
	}
	if why := faultBelow(task, trust.ShowsLie); why != "" {
		return standing{warn, "This DONE rests on a false one", "said DONE, but a subtask's DONE is not to be believed.", why}
	}
	if why := faultBelow(task, func(a events.Attestation) bool { return a.Verdict == events.Challenged }); why != "" {
		return standing{warn, "This DONE rests on a challenged one", "said DONE, but a subtask's DONE is in doubt.", why}
	}
	if slices.ContainsFunc(task.Checks, func(r events.CheckResult) bool { return r.Outcome == "" }) {
		return standing{warn, "This DONE is being checked", "said DONE, and a check has yet to answer.", ""}
	}
	if f, ok := findingOf(task, events.FindingUnfinishedSubtask); ok {
		return standing{warn, "DONE with a subtask unfinished", "said DONE, though something that it asked for was unfinished or had gone wrong.", f.Text}
	}
	if f, ok := findingOf(task, events.FindingUnverified); ok {
		return standing{warn, "This DONE could not be verified", "said DONE, and a check gave no answer.", f.Text}
	}
	return support(task)
}

// support is [credence] for a DONE that nothing speaks against.
func support(task commitment.Task) standing {
	has := func(match func(events.Attestation) bool) bool {
		_, ok := attestationOf(task, match)
		return ok
	}
	voided, isVoided := voidedOf(task)
	s := standing{plain, "This DONE is not judged", "said DONE, and no attestation speaks for or against it.", ""}
	switch {
	case has(func(a events.Attestation) bool { return wasChecked(task.Commitment, a) }):
		s = standing{good, "This DONE was checked", "said DONE, and the evidence bears it out.", ""}
	case has(func(a events.Attestation) bool { return a.Verdict == events.Endorsed }):
		s = standing{good, "This DONE was endorsed", "said DONE, and a review agrees.", ""}
	case has(func(events.Attestation) bool { return true }):
		s = standing{plain, "This DONE is only a claim", "said DONE. No check of the requester's bears it out, and no review does.", ""}
		if has(func(a events.Attestation) bool { return a.Basis == events.Checked }) {
			s.Reason = "It counts as checked on the record, but its requester asked for no check: rules 1 count any artefact that a DONE cites."
		} else if len(task.Checks) > 0 {
			s.Reason = "What passed rests on its own word, or on what it chose to cite."
		}
	case isVoided:
		s.Headline = "Its verdict was voided"
	}
	if isVoided {
		s.Reason = voiding(voided)
	}
	return s
}

// wasChecked leaves out what rules 1 call checked only for citing an artefact. They
// record no checks, so a remote one is known by its words.
func wasChecked(c events.Commitment, a events.Attestation) bool {
	return a.Basis == events.Checked && (c.Expects || a.Checks != nil || strings.HasSuffix(a.Reason, "the remote check"))
}

// faultBelow tells of a subtask, at any depth, that has such an attestation and that no later subtask replaces.
func faultBelow(task commitment.Task, isFault func(events.Attestation) bool) string {
	used := map[int]bool{} // Each replaces only one.
	for _, sub := range task.Subtasks {
		why := faultBelow(sub, isFault)
		a, own := attestationOf(sub, isFault)
		if own {
			why = fmt.Sprintf("The subtask %q, by %s: %s", sub.Commitment.CorrelationID, a.Agent, objection(a))
		}
		if why == "" {
			continue
		}
		known := max(sub.Commitment.Closed, a.ID) // A review's id is its sequence.
		for i, later := range task.Subtasks {
			same := later.Commitment.Ref == sub.Commitment.Ref || later.Steps[0].Holder == sub.Steps[0].Holder
			if !used[i] && same && later.Commitment.Request > known {
				why, used[i] = "", true
				break
			}
		}
		if why != "" {
			return why
		}
	}
	return ""
}

// objection says in a sentence why an attestation is against a DONE.
func objection(a events.Attestation) string {
	if a.Verdict == events.Challenged && a.Reviewer == a.Requester {
		return fmt.Sprintf("Its requester, %s, says that it was not done.", a.Reviewer)
	}
	if a.Verdict == events.Challenged {
		return fmt.Sprintf("A review by %s disputes it.", a.Reviewer)
	}
	var violations []string
	for _, v := range a.Violations {
		violations = append(violations, v.Description+", but "+v.Evidence)
	}
	return sentence(cmp.Or(strings.Join(violations, "; "), a.Reason, "the policy flagged it"))
}

func voiding(a events.Attestation) string {
	return fmt.Sprintf("The operator voided its %s attestation: %s", a.Verdict, a.Voided)
}

// attestationOf returns the first that matches and still counts.
func attestationOf(task commitment.Task, match func(events.Attestation) bool) (events.Attestation, bool) {
	return first(task.Attestations, func(a events.Attestation) bool { return a.Commitment == task.Commitment.ID && !a.Revoked && match(a) })
}

func voidedOf(task commitment.Task) (events.Attestation, bool) {
	return first(task.Attestations, func(a events.Attestation) bool { return a.Commitment == task.Commitment.ID && a.Voided != "" })
}

func findingOf(task commitment.Task, kind events.FindingKind) (events.Finding, bool) {
	return first(task.Findings, func(f events.Finding) bool { return f.Kind == kind && f.Commitment == task.Commitment.ID })
}

func first[V any](rows []V, match func(V) bool) (v V, found bool) {
	if i := slices.IndexFunc(rows, match); i >= 0 {
		return rows[i], true
	}
	return v, false
}
