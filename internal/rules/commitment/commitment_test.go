package commitment_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/testenv"
)

var epoch = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// conversations draws a few agents who say anything at all about a few ids, under
// either version or across an upgrade.
var conversations = rapid.Custom(func(t *rapid.T) (inputs []terms.Input) {
	words := append(events.Words(), events.WordCommand, events.WordCommand, events.WordHandoff, events.WordStatus, events.WordDone)
	words = slices.DeleteFunc(words, func(w events.Word) bool { return w == events.WordRefusal })
	ids, now := rapid.SampledFrom([]string{"j", "k"}), epoch
	messages := rapid.IntRange(20, 80).Draw(t, "messages")
	upgrade := rapid.SampledFrom([]int{0, messages / 2, messages}).Draw(t, "upgrade")
	for i := range messages {
		if i == upgrade {
			inputs = append(inputs, terms.Input{Time: now, Body: events.Upgrade{Rules: events.Rules2}})
		}
		now = now.Add(rapid.SampledFrom([]time.Duration{0, 0, time.Second, 30 * time.Second, 11 * time.Minute}).Draw(t, "pause"))
		m := events.Message{
			ID: fmt.Sprint(i), Word: rapid.SampledFrom(words).Draw(t, "word"), Sender: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "sender"),
			Channel: "shop", CorrelationID: ids.Draw(t, "id"), Parent: ids.Draw(t, "parent"), Content: "text", Verdict: events.Endorse,
			Target:    rapid.SampledFrom([]string{"a", "b", "c", "role:r"}).Draw(t, "target"),
			Timeout:   rapid.SampledFrom([]time.Duration{0, 30 * time.Second, time.Hour}).Draw(t, "timeout"),
			InReplyTo: fmt.Sprint(rapid.IntRange(0, 4*i).Draw(t, "in reply to")),
		}
		if rapid.Bool().Draw(t, "has a deadline") {
			m.Deadline = now.Add(time.Duration(rapid.IntRange(-1, 3).Draw(t, "deadline")) * 30 * time.Second)
		}
		body, err := m.Encode()
		if err == nil {
			m, err = events.Decode(nil, body)
		}
		if err != nil {
			t.Fatal(err)
		}
		inputs = append(inputs, terms.Input{Time: now, Message: &m})
	}
	return inputs
})

// run numbers the inputs from 1 in steps of two, unless they have a sequence.
func run(inputs []terms.Input) (tx *state.Tx, facts []events.Fact) {
	tx = state.New(nil)
	apply := func(out []events.Fact) bool {
		for _, f := range out {
			commitment.Apply(tx, 0, f)
		}
		facts = append(facts, out...)
		return len(out) > 0
	}
	for i, in := range inputs {
		if in.Seq == 0 {
			in.Seq = uint64(2*i + 1)
		}
		for fired := true; fired; {
			fired = apply(commitment.Fire(tx, in))
		}
		apply(commitment.Decide(tx, in))
	}
	return tx, facts
}

func all(tx *state.Tx) []events.Commitment {
	return commitment.List(tx, listing.Filter{Limit: listing.MaxLimit}).Rows
}

func TestTransitionsKeepTheProtocol(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		inputs := conversations.Draw(t, "conversation")
		tx, facts := run(inputs)
		before, owed, found := state.New(nil), map[events.Ref]uint64{}, map[string]bool{}
		for _, f := range facts {
			if finding, ok := f.Body.(events.Finding); ok {
				if found[finding.ID] {
					t.Fatalf("the finding %s is made twice", finding.ID)
				}
				found[finding.ID] = true
			}
			if tr, ok := f.Body.(events.Transition); ok {
				known, _ := commitment.Get(before, tr.ID)
				if fault := faultIn(tr, known, owed[tr.Ref], f.Time, mayStepIn(before, f, tr)); fault != "" {
					t.Fatalf("%s: %+v", fault, tr)
				}
				owed[tr.Ref] = tr.ID
				if !tr.State.Live() {
					delete(owed, tr.Ref)
				}
			}
			commitment.Apply(before, 0, f)
		}
		for _, c := range all(tx) {
			if c.State.Live() && !c.Due.IsZero() && c.Due.Before(inputs[len(inputs)-1].Time) {
				t.Fatalf("overdue and still live: %+v", c)
			}
		}
	})
}

// mayStepIn reports whether t is one that rules 2 let another agent cause: the
// requester's HANDOFF, or CANCEL by the obligor of its parent.
func mayStepIn(before *state.Tx, f events.Fact, t events.Transition) bool {
	parent := commitment.Latest(before, t.Parent)
	return f.Rules != "1" && (t.Word == events.WordHandoff && t.Agent == t.Requester ||
		t.Word == events.WordCancel && parent.State.Live() && parent.Obligor == t.Agent)
}

// faultIn says which rule a transition breaks, given the commitment before it
// and the one that was live under its correlation id.
func faultIn(tr events.Transition, before events.Commitment, live uint64, clock time.Time, stepsIn bool) string {
	switch opening := before.ID == 0; {
	case !tr.Deadline.IsZero() && tr.Due.After(tr.Deadline) && tr.Due.After(tr.Opened):
		return "time was bought past the deadline"
	case opening && (live != 0 || tr.State != events.StateOpen):
		return "it opened beside a live one, or not OPEN"
	case opening:
		return ""
	case !before.State.Live():
		return "it changed after it had closed"
	case (tr.State == events.StateExpired) != (!before.Due.IsZero() && clock.After(before.Due)):
		return "it expired early, or moved when overdue"
	case before.Obligor != "" && tr.Obligor != before.Obligor:
		return "its obligor changed"
	case stepsIn:
	case tr.Word == events.WordCancel && tr.Agent != tr.Requester:
		return "someone else cancelled it"
	case tr.Word != events.WordCancel && tr.Word != "" && (tr.Agent != tr.Obligor || before.Obligor == "" && tr.Agent == tr.Requester):
		return "someone who did not owe it moved it"
	}
	return ""
}

func TestApplyingTheRecordRebuildsTheState(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		tx, facts := run(conversations.Draw(t, "conversation"))
		rebuilt := state.New(nil)
		for _, f := range facts {
			body, err := f.Encode()
			if err == nil {
				f, err = events.DecodeFact(body)
			}
			if err != nil {
				t.Fatal(err)
			}
			commitment.Apply(rebuilt, 0, f)
		}
		ref := events.Ref{Channel: "shop", CorrelationID: "j"}
		if diff := cmp.Diff(all(tx), all(rebuilt)) + cmp.Diff(commitment.Trace(tx, ref), commitment.Trace(rebuilt, ref)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestRepeatsAndTicksChangeNothing(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		inputs := conversations.Draw(t, "conversation")
		var noisy []terms.Input
		for i, in := range inputs {
			in.Seq = uint64(2*i + 1)
			noise := terms.Input{Seq: in.Seq + 1, Time: in.Time, Message: inputs[rapid.IntRange(0, i).Draw(t, "repeat")].Message}
			if i+1 < len(inputs) && rapid.Bool().Draw(t, "tick") {
				noise.Time, noise.Message = inputs[i+1].Time, nil
			}
			if noise.Message == nil {
				noise.Body = events.Tick{}
			}
			noisy = append(noisy, in, noise)
		}
		view := func(tx *state.Tx, _ []events.Fact) any {
			rows := all(tx)
			for i := range rows {
				rows[i].Closed = 0 // A tick may be what fires a timer.
			}
			return []any{rows, listing.Findings(tx, listing.Filter{Limit: listing.MaxLimit})}
		}
		if diff := cmp.Diff(view(run(inputs)), view(run(noisy))); diff != "" {
			t.Fatal(diff)
		}
	})
}

// What a policy is told of the past is the same however far the tracker has gone on.
func TestHistoryDoesNotDependOnWhenItIsAsked(t *testing.T) {
	testenv.Property(t, func(t *rapid.T) {
		inputs := conversations.Draw(t, "conversation")
		n := rapid.IntRange(0, len(inputs)-1).Draw(t, "message")
		past := commitment.Past{Filter: listing.Filter{Channel: "shop"}, Before: uint64(2*n + 1)}
		then, _ := run(append(slices.Clone(inputs[:n]), terms.Input{Time: inputs[n].Time, Body: events.Tick{}}))
		now, _ := run(inputs)
		var want, got []string
		for _, c := range slices.Backward(all(then)) {
			want = append(want, fmt.Sprint(c.ID, c.State, c.Obligor))
		}
		for _, c := range commitment.History(now, past).Rows {
			got = append(got, fmt.Sprint(c.ID, c.State, c.Obligor))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
