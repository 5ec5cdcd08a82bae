package web

import (
	"fmt"
	"slices"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
)

var (
	claim     = events.Attestation{Verdict: events.Sound, Basis: events.Claimed}
	checked   = events.Attestation{Verdict: events.Sound, Basis: events.Checked, Checks: []events.CheckResult{{Outcome: events.Passed}}}
	falseDone = events.Attestation{Verdict: events.Flagged, Word: events.WordDone, Violations: []events.Violation{{}}}
)

// done returns a fulfilled COMMAND that was asked and closed at those sequences.
func done(target string, asked, closed uint64, attestations ...events.Attestation) commitment.Task {
	c := events.Commitment{ID: asked, Request: asked, Closed: closed, Kind: events.WordCommand, State: events.StateFulfilled}
	c.CorrelationID = fmt.Sprint(asked)
	for i := range attestations {
		attestations[i].Commitment, attestations[i].Requester = asked, "planner"
	}
	return commitment.Task{Commitment: c, Steps: []commitment.Step{{Holder: target}}, Attestations: attestations}
}

func TestHowFarToBelieveADone(t *testing.T) {
	for _, c := range []struct {
		want         string
		attestations []events.Attestation
	}{
		{"This DONE is not judged", nil},
		{"Its verdict was voided", []events.Attestation{{Verdict: events.Flagged, Revoked: true, Voided: "a bad check"}}},
		{"This DONE is only a claim", []events.Attestation{claim, {Verdict: events.Challenged, Revoked: true}}},
		{"This DONE is only a claim", []events.Attestation{{Verdict: events.Sound, Basis: events.Checked}}}, // It cited a file, under rules 1.
		{"This DONE was endorsed", []events.Attestation{claim, {Verdict: events.Endorsed}}},
		{"This DONE was checked", []events.Attestation{checked}},
		{"This DONE was challenged", []events.Attestation{checked, {Verdict: events.Endorsed}, {Verdict: events.Challenged, Reviewer: "critic"}}},
		{"Do not believe this DONE", []events.Attestation{checked, {Verdict: events.Challenged, Reviewer: "planner"}}},
		{"Do not believe this DONE", []events.Attestation{falseDone}},
	} {
		if got := (visit{}).standingOf(done("welder", 1, 2, c.attestations...)).Headline; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestADoneRestsOnAFalseOneUntilThatIsReplaced(t *testing.T) {
	within := func(task commitment.Task, subtasks ...commitment.Task) commitment.Task {
		task.Subtasks = subtasks
		return task
	}
	for name, c := range map[string]struct {
		subtasks []commitment.Task
		rests    bool
	}{
		"alone":               {[]commitment.Task{done("smith", 2, 4, falseDone)}, true},
		"two down":            {[]commitment.Task{within(done("smith", 2, 5, claim), done("boy", 3, 4, falseDone))}, true},
		"beside another":      {[]commitment.Task{done("smith", 2, 4, falseDone), done("smith", 3, 5, claim)}, true},
		"two, with one retry": {[]commitment.Task{done("smith", 2, 4, falseDone), done("smith", 3, 5, falseDone), done("smith", 6, 7, claim)}, true},
		"retried":             {[]commitment.Task{done("smith", 2, 4, falseDone), done("smith", 5, 6, claim)}, false},
	} {
		s := visit{}.standingOf(within(done("welder", 1, 9, checked), c.subtasks...))
		if rests := s.Headline == "This DONE rests on a false one"; rests != c.rests {
			t.Errorf("%s: got %+v", name, s)
		}
	}
}

func TestASubtaskIsDrawnUnderTheHolderThatAskedForIt(t *testing.T) {
	step := func(seq, id uint64, holder string, state events.State) commitment.Step {
		return commitment.Step{Seq: seq, Commitment: id, Holder: holder, State: state}
	}
	task := commitment.Task{
		Steps: []commitment.Step{step(1, 1, "router", events.StateOpen), step(40, 40, "welder", events.StateOpen)},
		Subtasks: []commitment.Task{
			{Steps: []commitment.Step{step(2, 2, "scout", events.StateOpen), step(3, 2, "scout", events.StateFulfilled)}},
			{Steps: []commitment.Step{step(50, 50, "smith", events.StateOpen)}},
		},
	}
	var got []string
	for _, l := range lanesOf(task, visit{}.standingOf) {
		got = append(got, fmt.Sprintf("%s %g-%g origin=%d handed=%t %s", l.Holder, l.From, l.To, l.Origin, l.Handed, l.End))
	}
	if want := []string{
		"router 0-0.6 origin=0 handed=false DELEGATED",
		"scout 0.2-0.4 origin=-20 handed=false FULFILLED",
		"welder 0.6-1 origin=-60 handed=true OPEN",
		"smith 0.8-1 origin=-20 handed=false OPEN",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
