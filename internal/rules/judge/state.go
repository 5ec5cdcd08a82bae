// Package judge is the attestor's rule: what each closed commitment, review and
// amendment says about an agent.
//
// [Judge.Decide] reads state and returns facts; [Apply] is the only thing that
// changes it.
package judge

import (
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
)

var (
	attestations = listing.NewList[events.Attestation]("attestation")
	challenges   = state.Numbered[struct{}]("challenge")
	lastReviews  = state.Numbered[uint64]("reviewed")     // By commitment.
	falseDones   = state.Numbered[struct{}]("false_done") // By commitment.
)

// Apply changes the state by one of the attestor's own facts.
func Apply(tx *state.Tx, partition int, f events.Fact) {
	terms.Apply(tx, partition, f.Body)
	listing.Apply(tx, f)
	switch body := f.Body.(type) {
	case events.Attestation:
		attestations.Put(tx, body.ID, body)
		attestations.IndexRef(tx, body.ID, body.Ref)
		attestations.IndexChannel(tx, body.ID, body.Channel)
		attestations.IndexAgent(tx, body.ID, body.Agent)
		if body.Verdict == events.Challenged {
			challenges.Put(tx, body.ID, struct{}{})
		}
		if body.Word == events.WordReview {
			lastReviews.Put(tx, body.Commitment, body.ID)
		}
		trust.Add(tx, body)
		noteFault(tx, f.Cause.Seq, body)
		raiseConcern(tx, body)
	case events.Revocation:
		a, _ := Get(tx, body.Attestation)
		trust.Revoke(tx, a, body.Voided != "")
		a.Revoked, a.Voided = true, body.Voided
		attestations.Put(tx, a.ID, a)
		settleConcern(tx, a)
	case events.Finding:
		if body.Kind == events.FindingFalseDone {
			falseDones.Put(tx, body.Commitment, struct{}{})
		}
	case events.CheckPending:
		applyPending(tx, wait{body, f.TraceParent})
	case events.CheckAnswer:
		applyAnswer(tx, body)
	case events.Balance:
		trust.Restore(tx, body)
	}
}

// Get returns the attestation with that id.
func Get(tx *state.Tx, id uint64) (events.Attestation, bool) {
	return attestations.Get(tx, id)
}

// List returns a page of attestations. The filter's kind is a verdict or one of
// the names that [KindOf] gives.
func List(tx *state.Tx, f listing.Filter) listing.Page[events.Attestation] {
	rows := attestations.Candidates(tx, f)
	if strings.EqualFold(f.Kind, string(events.Challenged)) && f.Channel == "" {
		ids := challenges.Scan(tx, state.Range{After: f.After, Reverse: f.Newest})
		rows = listing.Lookup(ids, state.Name, func(key string) (events.Attestation, bool) { return Get(tx, state.ParseNum(key)) })
	}
	return listing.Take(rows, f, func(a events.Attestation) bool {
		return listing.Allows(f.Agent, a.Agent) && f.During(a.Time) &&
			(listing.Allows(f.Kind, KindOf(a)) || strings.EqualFold(f.Kind, string(a.Verdict)))
	})
}

// Kinds lists what [KindOf] can return.
var Kinds = []string{"done", "false_done", "wrong_word", "failure", "decline", "expired", "review"}

// KindOf names what brought an attestation about.
func KindOf(a events.Attestation) string {
	switch {
	case a.Word == "":
		return string(events.FindingExpired)
	case a.Word == events.WordResponse:
		return string(events.FindingWrongWord)
	case a.Word == events.WordDone && len(a.Violations) > 0:
		return string(events.FindingFalseDone)
	}
	return strings.ToLower(string(a.Word))
}

// Fits reports whether a fact can be applied. The attestor's own always can,
// but one read from someone else's bundle may have been made up.
func Fits(tx *state.Tx, f events.Fact) bool {
	switch body := f.Body.(type) {
	case events.Attestation:
		return body.HalfLife > 0 && body.Confidence >= 0
	case events.Balance:
		return body.HalfLife.For > 0 && body.HalfLife.Against > 0 && body.For >= 0 && body.Against >= 0
	case events.Revocation:
		return attestations.Has(tx, body.Attestation)
	}
	return true
}

// Explain returns an agent's trust, with what moved it.
func Explain(tx *state.Tx, q trust.Question) trust.Explanation {
	return trust.Explain(tx, q, func(id uint64) events.Attestation {
		a, _ := Get(tx, id)
		return a
	})
}

// Records returns what offers go by, for each agent that is asked about.
func Records(tx *state.Tx, q trust.RecordsQuery) (records []trust.Record) {
	for _, agent := range q.Agents {
		r := trust.RecordOf(tx, agent, q.Capability, q.At)
		r.Awaiting, _ = awaiting.Get(tx, agent)
		records = append(records, r)
	}
	return records
}
