package judge

import (
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

// Awaited returns the commitments whose verdict is pending, and those that such a verdict waits for.
func Awaited(tx *state.Tx) (ids []uint64) {
	for _, p := range Pending(tx) {
		ids = append(ids, p.Attestation.Commitment, p.After)
	}
	return ids
}

// Sweeps returns those of the attestor's state. Every score stays as it is.
func Sweeps(c terms.Cull) []state.Sweep {
	// A DONE stays for as long as a review of it does, since voiding that changes what is counted of both.
	dropsDone := func(tx *state.Tx, commitment uint64) bool {
		last, _ := lastReviews.Get(tx, commitment)
		return c.Drops(commitment) && last <= c.Through
	}
	dropsKey := func(tx *state.Tx, key string, _ struct{}) bool { return dropsDone(tx, state.ParseNum(key)) }
	isGone := func(tx *state.Tx, id uint64) bool { return id <= c.Through && !attestations.Has(tx, id) }
	return slices.Concat(
		listing.Sweeps(c),
		[]state.Sweep{attestations.Sweep(func(tx *state.Tx, _ string, a events.Attestation) bool { return dropsDone(tx, a.Commitment) })},
		attestations.IndexSweeps(isGone),
		trust.Sweeps(c, isGone, dropsDone),
		[]state.Sweep{
			challenges.Sweep(func(tx *state.Tx, key string, _ struct{}) bool { return isGone(tx, state.ParseNum(key)) }),
			falseDones.Sweep(dropsKey), terms.ByKey(c, faults), terms.ByKey(c, unproven),
			lastReviews.Sweep(func(tx *state.Tx, key string, _ uint64) bool { return dropsDone(tx, state.ParseNum(key)) }),
		})
}
