package commitment

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// The protocol says which agent owes a task. This file says which of that
// agent's workers does it, from the record alone.
//
// A claim is a STATUS with the id claim/COMMITMENT/PREVIOUS/LEASE/WORKER, where
// PREVIOUS is the sequence of the claim that it replaces, or 0. It takes effect
// only if that claim is still the one in force, so of any that race, exactly one
// wins, and every replica agrees which.

var (
	claims    = state.Numbered[claim]("claim")                 // By commitment, while it is live.
	decliners = state.NewTable[struct{}]("decliner", part.key) // Of a pool's commitment.
)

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

func parseBid(id string) (bid, bool) {
	if !strings.HasPrefix(id, "claim/") {
		return bid{}, false
	}
	parts := strings.SplitN(id, "/", 5)
	if len(parts) != 5 || events.CheckName(parts[4]) != nil {
		return bid{}, false
	}
	b := bid{worker: parts[4]}
	_, err := fmt.Sscan(parts[1]+" "+parts[2], &b.commitment, &b.previous)
	return b, err == nil && b.lease.UnmarshalText([]byte(parts[3])) == nil
}

// claimOn returns the claim on a commitment, which has none before its first STATUS.
func claimOn(tx *state.Tx, c *events.Commitment) (held claim) {
	if c.Acknowledged != 0 {
		held, _ = claims.Get(tx, c.ID)
	}
	return held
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
	held := claimOn(tx, &c)
	if b, ok := parseBid(a.MessageID); ok && b.commitment == c.ID && b.previous == held.Seq {
		if held != (claim{}) && held.Worker != b.worker {
			noteUnanswered(tx, &c)
		}
		claims.Put(tx, c.ID, claim{b.worker, f.Cause.Seq, f.Time.Add(time.Duration(b.lease))})
	} else if held.Worker == "" {
		claims.Put(tx, c.ID, claim{Until: f.Time.Add(events.DefaultLease)})
	}
}

func mayAnswer(c events.Commitment, agent string) bool {
	return c.State.Live() && (c.Obligor == agent || c.Obligor == "" && c.Requester != agent)
}

// worthAnswering also leaves out what is past due, which a reply could only be late for.
func worthAnswering(c events.Commitment, agent string, now time.Time) bool {
	return mayAnswer(c, agent) && (c.Due.IsZero() || !c.Due.Before(now))
}

// Bid returns the STATUS that would take or renew a claim, or nil if the task is
// not to be had. Once it is on the record, [Holds] says whether it won.
func Bid(tx *state.Tx, agent string, r events.ClaimRequest, now time.Time) *events.Message {
	c, _ := Get(tx, r.Commitment)
	held := claimOn(tx, &c)
	if !worthAnswering(c, agent, now) || held.Worker != r.Worker && held.Until.After(now) {
		return nil
	}
	return bid{c.ID, held.Seq, cmp.Or(r.Lease, events.Duration(events.DefaultLease)), r.Worker}.status(agent, c.Ref)
}

func (b bid) status(agent string, ref events.Ref) *events.Message {
	return &events.Message{ID: b.id(), Word: events.WordStatus, Sender: agent, Channel: ref.Channel, CorrelationID: ref.CorrelationID}
}

// ClaimedAt returns the sequence of the claim on a live commitment, or 0 if no worker has made one.
func ClaimedAt(tx *state.Tx, id uint64) uint64 {
	c, _ := Get(tx, id)
	return claimOn(tx, &c).Seq
}

// Release is for a worker's bid at a sequence that came too late for its commitment. If it was
// taken for the first STATUS on the next under that id, it returns the bid that frees that one at once.
func Release(tx *state.Tx, ref events.Ref, worker string, seq uint64) *events.Message {
	c, _ := newestUnder(tx, ref)
	if !c.State.Live() || c.Acknowledged != seq || claimOn(tx, &c).Worker != "" {
		return nil
	}
	return bid{c.ID, 0, events.Duration(time.Millisecond), worker}.status(c.Obligor, ref)
}

// Holds reports whether the claim in force on a live commitment is that worker's.
func Holds(tx *state.Tx, agent string, r events.ClaimRequest) bool {
	c, _ := Get(tx, r.Commitment)
	held := claimOn(tx, &c)
	return c.State.Live() && c.Obligor == agent && held.Worker == r.Worker
}
