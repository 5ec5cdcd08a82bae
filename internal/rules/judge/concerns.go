package judge

import (
	"fmt"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

// raiseConcern follows a challenge. The requester's is a false DONE, which may have been voided before.
func raiseConcern(tx *state.Tx, a events.Attestation) {
	switch {
	case a.Verdict != events.Challenged:
	case trust.ShowsLie(a):
		listing.Reopen(tx, commitment.FindingID(events.FindingFalseDone, a.Commitment))
	default:
		listing.Raise(tx, events.Finding{
			ID: commitment.FindingID(listing.Challenged, a.ID), Ref: a.Ref, Kind: listing.Challenged, Agent: a.Agent, Commitment: a.Commitment, Time: a.Time,
			Text: fmt.Sprintf("%s challenged %s's DONE for %q.", a.Reviewer, a.Agent, a.CorrelationID),
		})
	}
}

// settleConcern follows an attestation that no longer counts.
func settleConcern(tx *state.Tx, a events.Attestation) {
	settle := func(kind events.FindingKind, id uint64) {
		listing.Settle(tx, commitment.FindingID(kind, id), "The operator voided its attestation: "+a.Voided)
	}
	stands := func(other events.Attestation) bool { return !other.Revoked && trust.ShowsLie(other) }
	switch {
	case trust.ShowsLie(a):
		if !slices.ContainsFunc(attestationsOf(tx, a.Ref, a.Commitment), stands) {
			settle(events.FindingFalseDone, a.Commitment)
		}
	case a.Verdict == events.Challenged:
		settle(listing.Challenged, a.ID)
	case a.Word == events.WordResponse:
		settle(events.FindingWrongWord, a.Commitment)
	}
}

// attestationsOf returns a commitment's own attestation and its reviews.
func attestationsOf(tx *state.Tx, ref events.Ref, id uint64) (all []events.Attestation) {
	if own, ok := Get(tx, id); ok {
		all = append(all, own)
	}
	if !lastReviews.Has(tx, id) {
		return all
	}
	later := listing.Filter{Channel: ref.Channel, CorrelationID: ref.CorrelationID, After: state.Num(id), Limit: listing.MaxLimit}
	return append(all, listing.Take(attestations.Candidates(tx, later), later, func(a events.Attestation) bool { return a.Commitment == id }).Rows...)
}

// A Dossier is a ruling with the reviews that followed it.
type Dossier struct {
	Ruling
	Attestations []events.Attestation `json:"attestations"`
}

// Dossiers returns one for each of some commitments that have closed.
func Dossiers(tx *state.Tx, closed []events.Commitment) (all []Dossier) {
	for _, c := range closed {
		all = append(all, Dossier{RulingOn(tx, c), attestationsOf(tx, c.Ref, c.ID)})
	}
	return all
}
