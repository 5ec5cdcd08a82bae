package replay

import (
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// No release has older rules than these, so this plays a later one.
func TestOlderRulesAreToldFromAlteration(t *testing.T) {
	for rules, wantFault := range map[string]bool{"1": false, "2": true, "3": true, "0": true, "": true} {
		r := &run{index: &store.Tx{Tx: state.New(nil)}}
		recorded := output{
			Fact: events.Fact{Rules: rules, Body: events.Attestation{Verdict: events.Sound}},
			leaf: proof.Record{Nonce: []byte("open")},
		}
		want := events.Fact{Rules: "2", Body: events.Attestation{Verdict: events.Flagged}}
		fault := r.compare(stage{out: proof.Attestations, rules: "2"}, proof.Record{}, []events.Fact{want}, true, []output{recorded})
		if (fault != nil) != wantFault || (r.OlderRules.Count == 1) == wantFault {
			t.Errorf("under rules %q: %+v, and %d by older rules", rules, fault, r.OlderRules.Count)
		}
	}
}
