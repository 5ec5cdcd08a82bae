package commitment

import (
	"iter"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

var (
	poolTurns = state.Named[int]("turns") // How many of each pool's tasks have been taken.
	lastTurns = state.NewTable[turn]("last_turn", member.key)
)

// LiveIDs yields the ids of the live commitments.
func LiveIDs(tx *state.Tx) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for key := range live.Scan(tx, state.Range{}) {
			if !yield(state.ParseNum(key)) {
				return
			}
		}
	}
}

// A Standing says where a commitment is on offer, and from when.
type Standing struct {
	Live   bool
	Holder inbox.Address // Of whoever may answer it.
	Pool   inbox.Address // The holder that it had while it was unclaimed, if it ever was.
	Worker string        // Whose claim keeps it from the others until then.
	Until  time.Time
}

// StandingOf returns the standing of the commitment with that id.
func StandingOf(tx *state.Tx, id uint64) Standing {
	c, _ := Get(tx, id)
	return standing(c, claimOn(tx, &c))
}

// nearBy is how far ahead, in ids, a commitment is reached sooner by reading on than by seeking.
const nearBy = 32

// Standings yields the standing of each live commitment, oldest first.
func Standings(tx *state.Tx) iter.Seq2[uint64, Standing] {
	return func(yield func(uint64, Standing) bool) {
		held := map[uint64]claim{}
		for key, c := range claims.Scan(tx, state.Range{}) {
			held[state.ParseNum(key)] = c
		}
		for ids := slices.Collect(LiveIDs(tx)); len(ids) > 0; {
			left := len(ids)
			for _, r := range commitments.Scan(tx, state.Range{After: state.Num(ids[0] - 1)}) {
				if r.ID == ids[0] {
					if !yield(r.ID, standing(r.Commitment, held[r.ID])) {
						return
					}
					ids = ids[1:]
				}
				if len(ids) == 0 || ids[0] < r.ID || ids[0] > r.ID+nearBy {
					break
				}
			}
			if len(ids) == left {
				ids = ids[1:] // Its row could not be read.
			}
		}
	}
}

func standing(c events.Commitment, held claim) Standing {
	return Standing{c.State.Live(), holder(c), inbox.Pool(c.Pool), held.Worker, held.Until}
}

// Offer returns a commitment, and whether an agent could claim it now. A pool's task
// is not offered to an agent that has declined it or handed it on.
func Offer(tx *state.Tx, id uint64, agent string, now time.Time) (events.Commitment, bool) {
	c, _ := Get(tx, id)
	return c, !claimOn(tx, &c).Until.After(now) && worthAnswering(c, agent, now) && CouldOffer(tx, c, agent)
}

// CouldOffer reports whether an agent may answer c, and has not passed it over.
func CouldOffer(tx *state.Tx, c events.Commitment, agent string) bool {
	passedOver := c.Obligor == "" && (decliners.Has(tx, part{c.ID, agent}) || c.Previous != 0 && holders.Has(tx, part{c.Request, agent}))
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
