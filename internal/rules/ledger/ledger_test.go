package ledger_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

var epoch = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

// A fold is the ledger stage, with every fact that it has given.
type fold struct {
	t     *testing.T
	tx    *state.Tx
	seq   uint64
	facts []events.Fact
}

func newFold(t *testing.T) *fold { return &fold{t: t, tx: state.New(nil)} }

// take decides and applies an input, and wants facts of those types.
func (f *fold) take(in terms.Input, want ...string) []events.Fact {
	f.t.Helper()
	f.seq++
	in.Seq, in.Time = f.seq, epoch.Add(time.Duration(f.seq)*time.Second)
	facts := ledger.Decide(f.tx, in, ledger.EntryID([]byte("salt"), f.seq))
	var got []string
	for _, fact := range facts {
		ledger.Apply(f.tx, 0, fact)
		got = append(got, strings.TrimPrefix(fact.Type(), "io.keepword."))
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("input %d gave %q, want %q", f.seq, got, want)
	}
	f.facts = append(f.facts, facts...)
	return facts
}

func (f *fold) refuse(agent, situation string, holdout bool) events.LedgerEntry {
	f.t.Helper()
	return f.take(refusalBy(agent, situation, holdout), "accepted", "ledger.entry")[1].Body.(events.LedgerEntry)
}

func (f *fold) chain(agent string) refusal.Ledger {
	f.t.Helper()
	l := refusal.Ledger{Agent: agent, Records: ledger.Read(f.tx, ledger.Span{Agent: agent})}
	if err := l.Verify(); err != nil {
		f.t.Fatal(err)
	}
	if head := ledger.HeadOf(f.tx, agent); head.Hash != l.Head() || head.Entries != uint64(len(l.Records)) {
		f.t.Fatalf("the head is %+v, but the chain has %d entries and ends at %s", head, len(l.Records), l.Head())
	}
	return l
}

func choice(situation string, holdout bool) *events.Refusal {
	return &events.Refusal{Situation: situation, Options: []string{"weld", "wait"}, Refused: "weld", Reason: "unsafe", Holdout: holdout}
}

func refusalBy(agent, situation string, holdout bool) terms.Input {
	return terms.Input{Message: &events.Message{ID: situation, Word: events.WordRefusal, Sender: agent, Refusal: choice(situation, holdout)}}
}

func TestEachAgentHasAChainOfItsOwn(t *testing.T) {
	f := newFold(t)
	for i, agent := range []string{"ann", "ann2", "ann", "ann/0", "ann"} {
		f.refuse(agent, fmt.Sprint("tank ", i), false)
	}
	f.take(refusalBy("ann", "tank 0", false), "duplicate")
	var got []string
	for _, head := range ledger.AllHeads(f.tx) {
		for _, r := range f.chain(head.Agent).Records {
			got = append(got, fmt.Sprintf("%s: %s at %s", head.Agent, r.Entry.Situation, r.Entry.Time().Sub(epoch)))
		}
	}
	want := []string{"ann: tank 0 at 1s", "ann: tank 2 at 3s", "ann: tank 4 at 5s", "ann/0: tank 3 at 4s", "ann2: tank 1 at 2s"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if rest := ledger.Read(f.tx, ledger.Span{Agent: "ann", From: 2}); len(rest) != 1 || rest[0].Entry.Situation != "tank 4" {
		t.Errorf("from index 2: %+v", rest)
	}
	if head := ledger.HeadOf(f.tx, "nobody"); head.Entries != 0 || head.Hash != refusal.Genesis {
		t.Errorf("an agent with no ledger has the head %+v", head)
	}
}

func TestAnEntrysIDCannotBeGuessedWithoutTheSalt(t *testing.T) {
	id := ledger.EntryID([]byte("salt"), 1)
	if id == ledger.EntryID([]byte("other"), 1) || id == ledger.EntryID([]byte("salt"), 2) {
		t.Error("the id does not depend on both the salt and the sequence")
	}
	f := newFold(t)
	f.refuse("ann", "tank", true)
	if got := f.chain("ann").Records[0].Entry.ID; got != id {
		t.Errorf("the entry has the id %q, want %q", got, id)
	}
}

func TestAnImportExtendsAChainAndNeverForksIt(t *testing.T) {
	origin, rival := newFold(t), newFold(t)
	first, second := events.ImportedEntry(origin.refuse("ann", "a", false)), events.ImportedEntry(origin.refuse("ann", "b", true))
	otherFirst, otherSecond := events.ImportedEntry(rival.refuse("ann", "c", false)), events.ImportedEntry(rival.refuse("ann", "d", false))
	altered, misplaced := second, second
	altered.Entry, misplaced.Index = bytes.Replace(second.Entry, []byte("unsafe"), []byte("boring"), 1), 5

	f := newFold(t)
	rejects := func(e events.ImportedEntry, reason string) {
		t.Helper()
		r := f.take(terms.Input{Body: e}, "rejection")[0].Body.(events.Rejection)
		if !strings.Contains(r.Reason, reason) || r.Cause != (events.Cause{Stream: events.StreamRefusals, Seq: f.seq}) {
			t.Errorf("got %+v, want one that %s", r, reason)
		}
	}
	rejects(second, "does not extend")
	f.take(terms.Input{Body: first}, "ledger.entry")
	f.take(terms.Input{Body: first})
	rejects(otherFirst, "does not extend")
	rejects(otherSecond, "does not extend")
	rejects(misplaced, "does not extend")
	rejects(altered, "does not match its hash")
	f.take(terms.Input{Body: second}, "ledger.entry")
	if got, want := f.chain("ann").ExportFull(), origin.chain("ann").ExportFull(); !bytes.Equal(got, want) {
		t.Errorf("imported:\n%s\nwant:\n%s", got, want)
	}
}

func TestWhatADeclineEnters(t *testing.T) {
	derived := func(situation string) events.Refusal {
		return events.Refusal{Situation: situation, Options: []string{"comply", "decline"}, Refused: "comply", Reason: "too risky", Tags: []string{"derived"}}
	}
	for _, c := range []struct {
		name, request string
		own           *events.Refusal
		want          events.Refusal
	}{
		{"its own refusal, never as a holdout", "Weld it", choice("tank", true), *choice("tank", false)},
		{"the request's content", "Weld it", nil, derived("Weld it")},
		{"the kind and id of a blank request", " \n", nil, derived("QUERY j")},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := events.Decline{Ref: events.Ref{Channel: "shop", CorrelationID: "j"}, Agent: "bob", Kind: events.WordQuery}
			relayed := ledger.Relay(events.Fact{Body: d}, d, events.Message{Content: "too risky", Refusal: c.own}, events.Message{Content: c.request})
			if diff := cmp.Diff(events.RelayedRefusal{Ref: d.Ref, Agent: "bob", Refusal: c.want, Derived: c.own == nil}, relayed.Body); diff != "" {
				t.Error(diff)
			}
			f := newFold(t)
			f.take(terms.Input{Body: relayed.Body}, "ledger.entry")
			// A derived entry quotes its channel.
			if withheld := f.chain("bob").Records[0].Withheld(); withheld != (c.own == nil) {
				t.Errorf("withheld is %t", withheld)
			}
		})
	}
}

func TestOnlyTheOperatorSeesAHoldout(t *testing.T) {
	f := newFold(t)
	f.refuse("ann", "public", false)
	f.refuse("ann", "secret", true)
	f.refuse("bob", "another's", false)
	hash := ledger.HeadOf(f.tx, "ann").Hash
	f.take(terms.Input{Body: events.Showing{Agent: "ann", Hashes: []string{hash, hash}}}, "identity.showing")

	public := ledger.Rows(f.tx, ledger.View{Filter: listing.Filter{Agent: "ann"}}).Rows
	if len(public) != 2 || public[0].Detail.Situation != "public" || public[1] != (ledger.Row{Index: 1, Hash: hash, Withheld: true}) {
		t.Errorf("the public sees %+v", public)
	}
	full := ledger.Rows(f.tx, ledger.View{Filter: listing.Filter{Agent: "ann", Newest: true}, Full: true}).Rows
	if d := full[0].Detail; d == nil || d.Situation != "secret" || !d.Holdout || d.Shown != 2 {
		t.Errorf("the operator sees %+v", d)
	}
	if head := ledger.HeadOf(f.tx, "ann"); head.Withheld != 1 {
		t.Errorf("the head is %+v", head)
	}
	if c := ledger.Check(f.tx, "ann"); len(c.Ledger.Records) != 2 || c.Shown[hash] != 2 || len(c.Others) != 1 || c.Others[0].Agent != "bob" {
		t.Errorf("a check of ann starts from %+v", c)
	}
}

func TestVerdictsAreListedByAgentInOrder(t *testing.T) {
	f := newFold(t)
	all := []events.IdentityVerdict{{Agent: "ann", Verdict: "continuous"}, {Agent: "bob", Verdict: "drifting"}, {Agent: "ann", Verdict: "discontinuous"}}
	for _, v := range all {
		f.take(terms.Input{Body: v}, "identity.verdict")
	}
	if diff := cmp.Diff([]events.IdentityVerdict{all[0], all[2]}, ledger.Verdicts(f.tx, listing.Filter{Agent: "ann"}).Rows); diff != "" {
		t.Error(diff)
	}
}

func TestARedactedEntryLeavesItsLink(t *testing.T) {
	f := newFold(t)
	f.refuse("ann", "a secret", true)
	f.refuse("ann", "harmless", false)
	entry := f.chain("ann").Records[0].Entry
	redaction := events.Redaction{
		Cause: events.Cause{Stream: "LEDGER", Seq: 2},
		Link:  &events.Link{Agent: "ann", PrevHash: entry.PrevHash, Hash: entry.Hash, Holdout: true},
	}
	if got := ledger.Forward(events.Fact{}, events.Redaction{Cause: events.Cause{Stream: events.StreamMessages}}); got != nil {
		t.Errorf("the redaction of a message is forwarded: %v", got)
	}
	f.take(terms.Input{Body: ledger.Forward(events.Fact{}, redaction)[0].Body}, "redaction")
	f.take(refusalBy("ann", "a secret", true), "duplicate")
	f.refuse("ann", "later", false)

	// A rebuild finds every fact but the erased one.
	rebuilt := newFold(t)
	for _, fact := range slices.Delete(f.facts, 1, 2) {
		ledger.Apply(rebuilt.tx, 0, fact)
	}
	export := f.chain("ann").ExportFull()
	if bytes.Contains(export, []byte("a secret")) || !bytes.Equal(export, rebuilt.chain("ann").ExportFull()) {
		t.Errorf("the ledger is:\n%s\nand rebuilt:\n%s", export, rebuilt.chain("ann").ExportFull())
	}
	if diff := cmp.Diff(ledger.HeadOf(f.tx, "ann"), ledger.HeadOf(rebuilt.tx, "ann")); diff != "" {
		t.Error(diff)
	}
	if held, never := ledger.Unscrubbed(f.tx), ledger.Unscrubbed(rebuilt.tx); !slices.Equal(held, []uint64{2}) || never != nil {
		t.Errorf("the store that held the text must scrub %v, and the one that never did %v", held, never)
	}
}
