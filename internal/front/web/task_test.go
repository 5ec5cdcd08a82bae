package web

import (
	"fmt"
	"slices"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
)

func TestHowFarToBelieveADone(t *testing.T) {
	claim := events.Attestation{Verdict: events.Sound, Basis: events.Claimed}
	checked := events.Attestation{Verdict: events.Sound, Basis: events.Checked}
	for want, attestations := range map[string][]events.Attestation{
		"This DONE is not judged":   {{Verdict: events.Flagged, Basis: events.Checked, Revoked: true}},
		"This DONE is only a claim": {claim, {Verdict: events.Challenged, Revoked: true}},
		"This DONE was endorsed":    {claim, {Verdict: events.Endorsed}},
		"This DONE was checked":     {checked},
		"This DONE was challenged":  {checked, {Verdict: events.Endorsed}, {Verdict: events.Challenged}},
		"Do not believe this DONE":  {{Verdict: events.Flagged, Basis: events.Checked}},
	} {
		task := commitment.Task{Commitment: events.Commitment{Kind: events.WordCommand, State: events.StateFulfilled}, Attestations: attestations}
		if got := standingOf(task).Headline; got != want {
			t.Errorf("got %q, want %q", got, want)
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
	for _, l := range lanesOf(task) {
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
