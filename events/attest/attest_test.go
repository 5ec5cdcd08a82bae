package attest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
)

func ExampleChecker() {
	c := attest.CommitmentContext{Request: events.Message{Expect: events.Expect{Contains: "tests pass"}}}
	violations, _ := attest.Checker{}.Check(context.Background(), events.WordDone, "All finished!", c)
	for _, v := range violations {
		fmt.Printf("%s: %s, but %s\n", v.Kind, v.Description, v.Evidence)
	}
	// Output: execution_consistency: the DONE must contain the text that the COMMAND expects, but its content does not
}

func TestTheZeroContextIsSafe(t *testing.T) {
	var c attest.CommitmentContext
	for word, want := range map[events.Word]string{
		events.WordDone: "SOUND 0.7 0", events.WordResponse: "FLAGGED 0.3 1", events.WordFailure: "FLAGGED 0.6 0",
		events.WordDecline: "FLAGGED 0.4 0", events.WordStatus: " 0 0",
	} {
		d, err := attest.DefaultPolicy{}.Decide(t.Context(), word, "welder", c)
		if got := fmt.Sprint(d.Verdict, " ", d.Confidence, " ", len(d.Violations)); err != nil || got != want {
			t.Errorf("%s gives %q, %v; want %q", word, got, err, want)
		}
	}
	for commitment, err := range c.Commitments(t.Context()) {
		t.Errorf("it has %v, %v", commitment, err)
	}
	for attestation, err := range c.Attestations(t.Context()) {
		t.Errorf("it has %v, %v", attestation, err)
	}
}

func TestTheWrongWordOnAQuery(t *testing.T) {
	c := attest.CommitmentContext{Kind: events.WordQuery}
	done, _ := attest.Checker{}.Check(t.Context(), events.WordDone, "", c)
	response, _ := attest.Checker{}.Check(t.Context(), events.WordResponse, "", c)
	if len(done) != 1 || done[0].Kind != events.ExecutionConsistency || len(response) != 0 {
		t.Errorf("DONE gives %v, and RESPONSE %v", done, response)
	}
}

func TestWithNoEvidenceNothingIsBelieved(t *testing.T) {
	for _, expect := range []events.Expect{{Artefact: "a"}, {Channel: "c"}, {Fulfilled: "j"}} {
		c := attest.CommitmentContext{Request: events.Message{Expect: expect}}
		if d, err := (attest.DefaultPolicy{}).Decide(t.Context(), events.WordDone, "welder", c); d.Verdict != "" || !errors.Is(err, attest.ErrUnverified) {
			t.Errorf("%+v gives %+v, %v", expect, d, err)
		}
		c.Request.Expect.Contains = "proof"
		if d, err := (attest.DefaultPolicy{}).Decide(t.Context(), events.WordDone, "welder", c); d.Verdict != events.Flagged || err != nil {
			t.Errorf("%+v, which also fails a check, gives %+v, %v", expect, d, err)
		}
	}
}

func TestExtraChecks(t *testing.T) {
	policy := attest.DefaultPolicy{Checker: attest.Checker{Extra: []attest.Check{
		func(_ context.Context, content string, _ attest.CommitmentContext) ([]events.Violation, error) {
			if strings.Contains(content, "skipped") {
				return []events.Violation{{Kind: events.ExecutionConsistency, Description: "no test may be skipped", Evidence: "one was"}}, nil
			}
			return nil, nil
		},
	}}}
	for content, want := range map[string]events.Verdict{"all pass": events.Sound, "2 skipped": events.Flagged} {
		d, err := policy.Decide(t.Context(), events.WordDone, "welder", attest.CommitmentContext{Reply: events.Message{Content: content}})
		if err != nil || d.Verdict != want || d.Basis != events.Checked {
			t.Errorf("%q gives %+v, %v", content, d, err)
		}
	}
}
