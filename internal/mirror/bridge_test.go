package mirror_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

func withBridge(c *mirror.Config) { c.Bridge = true }

func bridgeForm(records []refusal.Record) string {
	content, _ := format.EncodeBridge(refusal.Ledger{Agent: "a", Records: records})
	return content
}

func (r *rig) bridged() (contents []string) {
	for _, m := range r.Memories() {
		if strings.HasPrefix(m.Content, "REFUSAL_LEDGER:a\n") {
			contents = append(contents, m.Content)
		}
	}
	return contents
}

func TestBridgeFormIsKeptWhileItFits(t *testing.T) {
	eachVersion(t, func(t *testing.T, v cathedraltest.Version) {
		r := newRig(t, v)
		r.log("a", awkward(0, 1)...)
		r.flush()
		if len(r.bridged()) != 0 {
			t.Fatal("stored without being asked for")
		}
		r.FailWrite(1, cathedraltest.Landed)
		m := r.start(withBridge)
		for _, step := range []struct {
			entries, held int
			state         mirror.BridgeState
		}{{1, 1, mirror.BridgeCurrent}, {4, 4, mirror.BridgeCurrent}, {12, 4, mirror.BridgeOutgrown}} {
			r.log("a", awkward(len(r.ledgers["a"]), step.entries)...)
			check(t, m.Sync(t.Context(), r))
			copies, state := r.bridged(), m.Status().Accounts[0].Agents[0].Bridge
			if len(copies) != 1 || len(must(format.DecodeBridge(copies[0])).Records) != step.held || state != step.state {
				t.Fatalf("at %d entries: %d copies, %s", step.entries, len(copies), state)
			}
			r.wantWhole(r.restore())
		}
	})
}

func TestRestoreTakesInTheBridgesLedgers(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 2)...)
	r.Put(bridgeForm(r.ledgers["a"][:1]))
	id := r.Put(bridgeForm(r.ledgers["a"]))
	r.wantWhole(r.restore())

	r.Edit(id, strings.Replace(bridgeForm(r.ledgers["a"]), "secret", "public", 1))
	if _, err := r.start().Restore(t.Context()); !errors.As(err, new(*refusal.ChainError)) {
		t.Errorf("a broken chain: %v", err)
	}

	if err := r.start().Flush(t.Context(), r); !mirror.IsFault(err) || !mirror.IsFault(r.restore().PassedOver) {
		t.Errorf("a broken chain beside a sealed one: %v", err)
	}
	r.log("a", awkward(2, 4)...)
	r.Edit(id, bridgeForm(r.ledgers["a"]))
	restored := r.restore()
	r.wantWhole(restored)
	if !strings.Contains(restored.Notes[0], "Entries 3 to 4") {
		t.Errorf("notes: %q", restored.Notes)
	}
}

func TestBridgesForkIsLeftAlone(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 3)...)
	r.flush()
	theirs := bridgeForm(r.branch(1, 4).ledgers["a"])
	r.Put(theirs)
	r.log("a", awkward(3, 5)...) // The fork is among sealed entries, so these are sealed too.
	wantFork(t, r.start().Flush(t.Context(), r), 1)
	wantFork(t, r.start(withBridge).Flush(t.Context(), r), 1)
	restored := r.restore()
	r.wantWhole(restored)
	wantFork(t, restored.PassedOver, 1)
	if r.bridged()[0] != theirs || !strings.Contains(restored.Notes[0], "forks at entry 2") {
		t.Errorf("notes: %q", restored.Notes)
	}
}

func TestALedgerThatTheBridgeSavedIsNeverSealedOver(t *testing.T) {
	for name, c := range map[string]struct {
		bridge  bool
		entries int
	}{"by default": {false, 3}, "in the bridge's form": {true, 3}, "too long for a memory": {true, 12}, "far too long": {true, 40}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, cathedraltest.Newest)
			r.log("a", awkward(0, c.entries)...)
			theirs := bridgeForm(r.branch(1, 4).ledgers["a"])
			id := r.Put(theirs)
			m := r.start(func(cfg *mirror.Config) { cfg.Bridge = c.bridge })
			wantFork(t, m.Flush(t.Context(), r), 1)
			if len(r.stored(format.KindSegment)) > 0 || r.bridged()[0] != theirs || bridgeForm(r.restore().Ledgers[0].Records) != theirs {
				t.Fatal("the bridge's ledger was not left to be restored")
			}
			check(t, r.Client().Delete(t.Context(), id))
			check(t, m.Flush(t.Context(), r))
			r.wantWhole(r.restore())
		})
	}
}

func TestAMachineIsBehindTheBridge(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 3)...)
	r.Put(bridgeForm(r.ledgers["a"]))
	shorter := newMachine("second")
	shorter.log("a", awkward(0, 2)...)
	for _, m := range []*machine{newMachine("second"), shorter} {
		if err := r.start().Flush(t.Context(), m); !errors.Is(err, mirror.ErrBehind) {
			t.Errorf("with %d entries: %v", len(m.ledgers["a"]), err)
		}
	}
	r.wantWhole(r.restore())
}

// The bridge saves in place, which a listing of new memories does not show.
func TestASaveByTheBridgeIsSeenBeforeSealing(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 2)...)
	id, m := r.Put(bridgeForm(r.ledgers["a"])), r.start(withBridge)
	check(t, m.Sync(t.Context(), r))
	r.log("a", awkward(2, 3)...)
	theirs := bridgeForm(r.branch(2, 4).ledgers["a"])
	r.Edit(id, theirs)
	wantFork(t, m.Sync(t.Context(), r), 2)
	if state := m.Status().Accounts[0].Agents[0].Bridge; state != "" || bridgeForm(r.restore().Ledgers[0].Records) != theirs {
		t.Errorf("the bridge's entries were sealed over, or its form is said to be %q", state)
	}
}

func TestARedactionCutsTheBridgesForm(t *testing.T) {
	for _, c := range []struct{ entries, redacted int }{{4, 0}, {4, 2}, {40, 2}} {
		r := newRig(t, cathedraltest.Newest)
		r.log("a", awkward(0, 4)...)
		m := r.start(withBridge)
		check(t, m.Sync(t.Context(), r))
		r.log("a", awkward(4, c.entries)...)
		records := r.ledgers["a"]
		records[c.redacted] = refusal.Erased(records[c.redacted].Entry.PrevHash, records[c.redacted].Entry.Hash)
		for range 2 {
			check(t, m.Sync(t.Context(), r))
			copies, state := r.bridged(), m.Status().Accounts[0].Agents[0].Bridge
			if len(copies) != 1 || copies[0] != bridgeForm(records[:c.redacted]) || state != "redacted" {
				t.Fatalf("%+v: the form is %s, in %d copies", c, state, len(copies))
			}
		}
	}
}
