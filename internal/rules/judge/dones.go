package judge

import (
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

// Dones returns a page of the DONEs that have an attestation. The filter's state is a
// basis: claimed for those that nobody has looked at, checked, or reviewed.
func Dones(tx *state.Tx, f listing.Filter) listing.Page[doubt.Done] {
	basis, rows := events.Basis(f.State), attestations.Candidates(tx, f)
	if basis == events.Reviewed {
		ids := listing.Map(lastReviews.Scan(tx, state.Range{After: f.After, Reverse: f.Newest}), func(string, uint64) struct{} { return struct{}{} })
		rows = listing.Lookup(ids, state.Name, func(key string) (events.Attestation, bool) { return Get(tx, state.ParseNum(key)) })
	}
	page := listing.Take(rows, f, func(a events.Attestation) bool {
		if a.Word != events.WordDone || a.Voided != "" || !listing.Allows(f.Agent, a.Agent) || !f.During(a.Time) {
			return false
		}
		if a.Basis == events.Checked || basis == events.Checked {
			return a.Basis == basis
		}
		verified, _ := trust.Verified(tx, a.ID)
		return verified == (basis == events.Reviewed) && (verified || a.Verdict == events.Sound)
	})
	dones := listing.Page[doubt.Done]{Next: page.Next}
	for _, a := range page.Rows {
		d := doubt.Done{Ref: a.Ref, Commitment: a.ID, Agent: a.Agent, Capability: a.Capability, Time: a.Time}
		if verified, isFalse := trust.Verified(tx, a.ID); isFalse {
			d.Label = doubt.False
		} else if verified {
			d.Label = doubt.True
		}
		dones.Rows = append(dones.Rows, d)
	}
	return dones
}
