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

	r.flush()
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
	theirs := bridgeForm(r.branch(1, 4).ledgers["a"])
	r.Put(theirs)
	wantFork(t, r.start(withBridge).Flush(t.Context(), r), 1)
	restored := r.restore()
	r.wantWhole(restored)
	if r.bridged()[0] != theirs || !strings.Contains(restored.Notes[0], "forks at entry 2") {
		t.Errorf("notes: %q", restored.Notes)
	}
}
