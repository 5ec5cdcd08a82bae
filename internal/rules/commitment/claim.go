package commitment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// The protocol says which agent owes a task. This file says which of that
// agent's workers does it, from the record alone.
//
// A claim is a STATUS with the id claim/COMMITMENT/PREVIOUS/LEASE/WORKER, where
// PREVIOUS is the sequence of the claim that it replaces, or 0. It takes effect
// only if that claim is still the one in force, so of any that race, exactly one
// wins, and every replica agrees which.

const (
	maxOffers       = 1000
	maxOffersLooked = 20000
)

var (
	owed      = state.NewTable[uint64]("owed", owedKey.key)    // Live commitments.
	claims    = state.Numbered[claim]("claim")                 // By commitment, while it is live.
	decliners = state.NewTable[struct{}]("decliner", part.key) // Of a pool's commitment.
)

// An owedKey is a commitment under the address of whoever may answer it.
type owedKey struct {
	holder inbox.Address
	id     uint64
}

func (d owedKey) key() string { return state.Key(string(d.holder), state.Num(d.id)) }

// A claim keeps a task from the agent's other workers until a time.
type claim struct {
	Worker string // Empty after a plain STATUS.
	Seq    uint64
	Until  time.Time
}

// A bid is what a claim's message id says.
type bid struct {
	commitment, previous uint64
	lease                events.Duration
	worker               string
}

func (b bid) id() string {
	return fmt.Sprintf("claim/%d/%d/%s/%s", b.commitment, b.previous, b.lease, b.worker)
}

func parseBid(id string) (b bid, ok bool) {
	parts := strings.SplitN(id, "/", 5)
	if len(parts) != 5 || parts[0] != "claim" || events.CheckName(parts[4]) != nil {
		return b, false
	}
	_, err := fmt.Sscan(parts[1]+" "+parts[2], &b.commitment, &b.previous)
	b.worker = parts[4]
	return b, err == nil && b.lease.UnmarshalText([]byte(parts[3])) == nil
}

// applyClaim notes what an accepted message says about who will do a task.
func applyClaim(tx *state.Tx, f events.Fact, a events.Accepted) {
	if c, ok := declinedForItself(tx, a); ok {
		decliners.Put(tx, part{c.ID, a.Sender}, struct{}{})
	}
	if a.Word != events.WordStatus || a.Late {
		return
	}
	c, _ := newestUnder(tx, a.Ref)
	if !mayAnswer(c, a.Sender) {
		return
	}
	held, _ := claims.Get(tx, c.ID)
	if b, ok := parseBid(a.MessageID); ok && b.commitment == c.ID && b.previous == held.Seq {
		claims.Put(tx, c.ID, claim{b.worker, f.Cause.Seq, f.Time.Add(time.Duration(b.lease))})
	} else if held.Worker == "" {
		claims.Put(tx, c.ID, claim{Until: f.Time.Add(events.DefaultLease)})
	}
}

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

func mayAnswer(c events.Commitment, agent string) bool {
	return c.State.Live() && (c.Obligor == agent || c.Obligor == "" && c.Requester != agent)
}

// worthAnswering also leaves out what is past due, which a reply could only be late for.
func worthAnswering(c events.Commitment, agent string, now time.Time) bool {
	return mayAnswer(c, agent) && (c.Due.IsZero() || !c.Due.Before(now))
}

// Offers is the work that an agent could claim.
type Offers struct {
	Commitments []events.Commitment // Oldest first.
	Lapse       time.Time           // When the first claim in force runs out, if there is one.
}

// OffersTo returns what an agent and its pools owe and no worker holds. A pool's
// task is not offered to an agent that has declined it or handed it on. Tasks in
// channels that it may not read count towards no bound, so they cannot hide the rest.
func OffersTo(tx *state.Tx, agent string, pools events.Pools, mayRead func(channel string) bool, now time.Time) (o Offers) {
	for _, address := range inbox.Addresses(agent, pools) {
		looked, most := 0, len(o.Commitments)+maxOffers
		for _, id := range owed.Scan(tx, state.Range{Prefix: state.Key(string(address), "")}) {
			c, _ := Get(tx, id)
			if !mayRead(c.Channel) {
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
			} else if worthAnswering(c, agent, now) && !passedOver(tx, c, agent) {
				o.Commitments = append(o.Commitments, c)
			}
		}
	}
	slices.SortFunc(o.Commitments, func(a, b events.Commitment) int { return cmp.Compare(a.ID, b.ID) })
	return o
}

func passedOver(tx *state.Tx, c events.Commitment, agent string) bool {
	return c.Obligor == "" && (decliners.Has(tx, part{c.ID, agent}) || holders.Has(tx, part{c.Request, agent}))
}

// Bid returns the STATUS that would take or renew a claim, or nil if the task is
// not to be had. Once it is on the record, [Holds] says whether it won.
func Bid(tx *state.Tx, agent string, r events.ClaimRequest, now time.Time) *events.Message {
	c, _ := Get(tx, r.Commitment)
	held, _ := claims.Get(tx, c.ID)
	if !worthAnswering(c, agent, now) || held.Worker != r.Worker && held.Until.After(now) {
		return nil
	}
	b := bid{c.ID, held.Seq, cmp.Or(r.Lease, events.Duration(events.DefaultLease)), r.Worker}
	return &events.Message{ID: b.id(), Word: events.WordStatus, Sender: agent, Channel: c.Channel, CorrelationID: c.CorrelationID}
}

// Holds reports whether the claim in force on a live commitment is that worker's.
func Holds(tx *state.Tx, agent string, r events.ClaimRequest) bool {
	c, _ := Get(tx, r.Commitment)
	held, _ := claims.Get(tx, c.ID)
	return c.State.Live() && c.Obligor == agent && held.Worker == r.Worker
}
