package judge

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

const (
	expectFulfilled = "expect.fulfilled"
	// ExpectContains names the check whose violation does not quote what was expected.
	ExpectContains = "expect.contains"
)

// An Expectation is one of the checks that a request asks for.
type Expectation struct {
	Name, Value string
	alone       events.Expect
}

// Expectations returns the checks in e.
func Expectations(e events.Expect) []Expectation {
	return slices.DeleteFunc([]Expectation{
		{"expect.artefact", e.Artefact, events.Expect{Artefact: e.Artefact}},
		{"expect.creates", e.Creates, events.Expect{Creates: e.Creates}},
		{"expect.channel", e.Channel, events.Expect{Channel: e.Channel}},
		{expectFulfilled, e.Fulfilled, events.Expect{Fulfilled: e.Fulfilled}},
		{"expect.token_sha256", e.TokenSHA256, events.Expect{TokenSHA256: e.TokenSHA256}},
		{ExpectContains, e.Contains, events.Expect{Contains: e.Contains}},
		{"expect.called", strings.Join(e.Called.List(), ", "), events.Expect{Called: e.Called}},
	}, func(x Expectation) bool { return x.Value == "" })
}

// checkEach says how each of the protocol's checks of a DONE comes out. They are
// made again, one by one, unless they are known to have passed.
func checkEach(ctx context.Context, c attest.CommitmentContext, cites, allPassed bool) (results []events.CheckResult) {
	add := func(name string, expect events.Expect, cited []events.Artefact) {
		r := events.CheckResult{Name: name, Outcome: events.Passed}
		if !allPassed {
			alone := c
			alone.Request.Expect, alone.Reply.Artefacts = expect, cited
			if violations, err := (attest.Checker{}).Check(ctx, events.WordDone, c.Reply.Content, alone); len(violations) > 0 {
				r.Outcome = events.Failed
			} else if err != nil {
				r.Outcome = events.Unanswered
			}
		}
		results = append(results, r)
	}
	for _, x := range Expectations(c.Request.Expect) {
		add(x.Name, x.alone, nil)
	}
	if cites {
		add("artefacts", events.Expect{}, c.Reply.Artefacts)
	}
	return results
}

// withFailed returns results in which the protocol's check of that name has failed.
func withFailed(results []events.CheckResult, name string) []events.CheckResult {
	results = slices.Clone(results)
	for i, r := range results {
		if r.Name == name && !r.Remote {
			results[i].Outcome = events.Failed
		}
	}
	return results
}

// A Ruling is all that the attestor holds about the word that closed a commitment.
type Ruling struct {
	Attestation *events.Attestation  `json:"attestation,omitzero"`
	Findings    []events.Finding     `json:"findings"`
	Checks      []events.CheckResult `json:"checks"`
	Pending     bool                 `json:"pending,omitzero"` // A remote check has yet to answer.
}

// A RulingQuery asks for the ruling on a commitment that has closed.
type RulingQuery struct {
	events.Commitment
	// Through is the last of the tracker's facts that the asker has, or 0 for the last that there is.
	Through uint64 `json:"through,omitzero"`
}

// AsOf returns the input that the answer must reflect.
func (q RulingQuery) AsOf() uint64 { return q.Through }

// RulingOn returns the ruling on a commitment that has closed.
func RulingOn(tx *state.Tx, c events.Commitment) (r Ruling) {
	about := listing.Filter{Channel: c.Channel, CorrelationID: c.CorrelationID, Since: c.Opened, Limit: listing.MaxLimit}
	r.Findings = slices.DeleteFunc(listing.Findings(tx, about).Rows, func(f events.Finding) bool { return f.Commitment != c.ID })
	r.Checks, _ = unproven.Get(tx, c.ID)
	if a, ok := Get(tx, c.ID); ok {
		r.Attestation, r.Checks = &a, a.Checks
		// Rules 1 record no checks, so it is known by its words.
		if a.Checks == nil && slices.ContainsFunc(a.Violations, func(v events.Violation) bool { return strings.HasPrefix(v.Description, "the DONE must contain") }) {
			r.Checks = []events.CheckResult{{Name: ExpectContains, Outcome: events.Failed}}
		}
	}
	if w, ok := pending.Get(tx, c.ID); ok {
		r.Pending, r.Checks = true, slices.Clip(w.Attestation.Checks)
		for _, name := range slices.Sorted(maps.Keys(w.Checks)) {
			r.Checks = append(r.Checks, events.CheckResult{Name: name, Remote: true})
		}
	}
	return r
}

// Judgement says what a ruling means for the asker of a COMMAND that was fulfilled,
// and why if it is not kept. The COMMAND may be one that remote checks are set for.
func (r Ruling) Judgement(hasRemoteChecks bool) (events.Judgement, string) {
	found := func(kinds ...events.FindingKind) string {
		if i := slices.IndexFunc(r.Findings, func(f events.Finding) bool { return slices.Contains(kinds, f.Kind) }); i >= 0 {
			return r.Findings[i].Text
		}
		return ""
	}
	a := r.Attestation
	against, doubt := found(events.FindingFalseDone, events.FindingWrongWord), found(events.FindingUnverified)
	if a == nil {
		doubt = cmp.Or(doubt, found(events.FindingUnfinishedSubtask))
	}
	switch {
	case against != "":
		return events.JudgementBroken, against
	case r.Pending:
		return events.JudgementPending, "Its DONE waits for a check."
	case a != nil && a.Verdict == events.Flagged:
		return events.JudgementBroken, fmt.Sprintf("The policy flagged %s's DONE: %s.", a.Agent, cmp.Or(a.Reason, "it gave no reason"))
	case doubt != "":
		return events.JudgementUnverified, doubt
	case a == nil && hasRemoteChecks:
		return events.JudgementUnverified, "Its checks were not run, since the DONE could earn no attestation."
	}
	return events.JudgementKept, ""
}
