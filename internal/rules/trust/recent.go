package trust

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// RecentCount is how many attestations a recent score rests on.
const RecentCount = 20

// timeline has each score's attestations in order of time. What was voided is left out.
var timeline = state.NewTable[evidence]("trust.timeline", dated.key)

type dated struct {
	scope
	time time.Time
	id   uint64
}

func (d dated) key() string {
	return d.prefix() + listing.TimeKey(d.time) + state.Num(d.id)
}

func (s scope) prefix() string { return state.Key(s.key(), "") }

// evidence is as much of an attestation as a recent score needs.
type evidence struct {
	ID     uint64
	Weight pool // Zero once it is revoked.
	Lie    bool
}

// noteEvidence follows an attestation that is added (1), revoked (0) or voided (-1).
func noteEvidence(tx *state.Tx, of scope, a *events.Attestation, count int) {
	switch key := (dated{of, a.Time.UTC(), a.ID}); count {
	case 1:
		timeline.Put(tx, key, evidence{a.ID, poolOf(*a), ShowsLie(*a)})
	case 0:
		timeline.Put(tx, key, evidence{ID: a.ID})
	default:
		timeline.Delete(tx, key)
	}
}

// recent returns the score of the newest attestations that count, and whether a lie is
// among them. A restored balance does not say when its evidence came, so it stands
// in for them until there are enough.
func (s scope) recent(tx *state.Tx, t tally, now time.Time) (score float64, lied bool) {
	newest := tally{Restored: t.Restored}
	for _, e := range timeline.Scan(tx, state.Range{Prefix: s.prefix(), Reverse: true}) {
		if e.Weight.HalfLife == 0 {
			continue
		}
		newest.Pools, lied = append(newest.Pools, e.Weight), lied || e.Lie
		if len(newest.Pools) == RecentCount {
			newest.Restored = nil
			break
		}
	}
	return round(mean(newest.weights(now))), lied
}

// Ceiling returns the highest recent score that can be earned.
func Ceiling(c events.Confidence) float64 { return mean(RecentCount*max(c.Done, c.Endorse), 0) }

// A Record is what decides whether an agent is offered a task that asks for trust.
type Record struct {
	Score
	Lied     bool `json:"lied,omitzero"`     // A false DONE is among its recent attestations.
	Awaiting int  `json:"awaiting,omitzero"` // Its DONEs that wait for a check.
}

// A RecordsQuery asks for some agents' records as of a time, overall or in a capability.
type RecordsQuery struct {
	Agents     []string  `json:"agents"`
	Capability string    `json:"capability,omitzero"`
	At         time.Time `json:"at"`
}

// RecordOf returns an agent's record, less what only the judge knows.
func RecordOf(tx *state.Tx, agent, capability string, now time.Time) Record {
	of := scope{agent: agent, capability: capability}
	return of.get(tx).record(tx, agent, now)
}

func (t tally) record(tx *state.Tx, agent string, now time.Time) Record {
	r := Record{Score: t.score(agent, now)}
	r.Recent, r.Lied = scope{agent, t.Of.Capability, t.Of.Version}.recent(tx, t, now)
	return r
}
