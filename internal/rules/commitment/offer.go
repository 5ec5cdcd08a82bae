package commitment

import (
	"cmp"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

const (
	maxOffers       = 1000
	maxOffersLooked = 20000
)

var (
	owed      = state.NewTable[uint64]("owed", owedKey.key) // Live commitments.
	poolTurns = state.Named[int]("turns")                   // How many of each pool's tasks have been taken.
	lastTurns = state.NewTable[turn]("last_turn", member.key)
)

// An owedKey is a commitment under the address of whoever may answer it.
type owedKey struct {
	holder inbox.Address
	id     uint64
}

func (d owedKey) key() string { return state.Key(string(d.holder), state.Num(d.id)) }

// refile keeps a commitment under the address of whoever may answer it.
func refile(tx *state.Tx, c events.Commitment) {
	var before events.Commitment
	if c.State != events.StateOpen {
		before, _ = Get(tx, c.ID)
	}
	if before.State.Live() == c.State.Live() && holder(before) == holder(c) {
		return
	}
	if before.State.Live() {
		owed.Delete(tx, owedKey{holder(before), c.ID})
	}
	if c.State.Live() {
		owed.Insert(tx, owedKey{holder(c), c.ID}, c.ID)
	}
}

// Offers is the work that an agent could claim.
type Offers struct {
	Commitments []events.Commitment // Oldest first.
	Lapse       time.Time           // When the first claim in force runs out, if there is one.
}

// OffersTo returns what an agent and its pools owe and no worker holds. A pool's
// task is not offered to an agent that has declined it or handed it on. Tasks that
// it is not eligible for count towards no bound, so they cannot hide the rest.
func OffersTo(tx *state.Tx, agent string, pools events.Pools, eligible func(events.Commitment) bool, now time.Time) (o Offers) {
	for _, address := range inbox.Addresses(agent, pools) {
		looked, most := 0, len(o.Commitments)+maxOffers
		for _, id := range owed.Scan(tx, state.Range{Prefix: state.Key(string(address), "")}) {
			c, _ := Get(tx, id)
			if !eligible(c) {
				continue
			}
			looked++
			if looked > maxOffersLooked || len(o.Commitments) == most {
				break
			}
			if held, _ := claims.Get(tx, id); held.Until.After(now) {
				if o.Lapse.IsZero() || held.Until.Before(o.Lapse) {
					o.Lapse = held.Until
				}
			} else if worthAnswering(c, agent, now) && CouldOffer(tx, c, agent) {
				o.Commitments = append(o.Commitments, c)
			}
		}
	}
	slices.SortFunc(o.Commitments, func(a, b events.Commitment) int { return cmp.Compare(a.ID, b.ID) })
	return o
}

// CouldOffer reports whether an agent may answer c, and has not passed it over.
func CouldOffer(tx *state.Tx, c events.Commitment, agent string) bool {
	passedOver := c.Obligor == "" && (decliners.Has(tx, part{c.ID, agent}) || holders.Has(tx, part{c.Request, agent}))
	return mayAnswer(c, agent) && !passedOver
}

// A member is an agent in a pool.
type member struct{ pool, agent string }

func (m member) key() string { return state.Key(m.pool, m.agent) }

// A turn is an agent's taking one of a pool's tasks.
type turn struct {
	Number     int // Among the pool's, from 1.
	Time       time.Time
	Commitment uint64
}

// noteTaken follows a transition that gives a pool's task its obligor, before it is applied.
func noteTaken(tx *state.Tx, now time.Time, t events.Transition) {
	if t.Pool == "" || t.Obligor == "" {
		return
	}
	if before, _ := Get(tx, t.ID); before.Obligor == "" {
		taken, _ := poolTurns.Get(tx, t.Pool)
		poolTurns.Put(tx, t.Pool, taken+1)
		lastTurns.Put(tx, member{t.Pool, t.Obligor}, turn{taken + 1, now, t.ID})
	}
}

// A LastTurn is how long ago an agent last took one of a pool's tasks.
type LastTurn struct {
	Time        time.Time // Zero if it never has.
	OthersSince int       // How many have been taken since.
	Live        bool      // It still owes that one.
}

// LastTurnOf returns an agent's last turn in a pool.
func LastTurnOf(tx *state.Tx, pool, agent string) LastTurn {
	last, _ := lastTurns.Get(tx, member{pool, agent})
	taken, _ := poolTurns.Get(tx, pool)
	return LastTurn{last.Time, taken - last.Number, live.Has(tx, last.Commitment)}
}
