package commitment

import (
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// Deliver files what one of the tracker's facts means for agents: their mail and
// their turns in pools. It returns whose mail has grown. No decision
// rests on any of that, so only a tracker that agents call needs it, before [Apply].
func Deliver(tx *state.Tx, f events.Fact) []inbox.Address {
	to, id := recipients(tx, f)
	inbox.File(tx, inbox.Delivery{Seq: f.Cause.Seq, Time: f.Time, Commitment: id}, to...)
	if a, ok := f.Accepted(); ok {
		noteSpoken(tx, f, a)
	}
	if t, ok := f.Body.(events.Transition); ok {
		noteTaken(tx, f.Time, t)
	}
	return to
}

// recipients returns whom the message behind a fact is meant for, and the
// commitment that it is about. A message that changes nothing, such as a CANCEL
// from the wrong sender, reaches only its channel, so nobody acts on it.
func recipients(tx *state.Tx, f events.Fact) (to []inbox.Address, id uint64) {
	switch body := f.Body.(type) {
	case events.Accepted:
		to = []inbox.Address{inbox.Channel(body.Channel)}
		if c, ok := declinedForItself(tx, body); ok {
			return append(to, inbox.Agent(c.Requester)), c.ID
		}
	case events.Review:
		return []inbox.Address{inbox.Channel(body.Channel), inbox.Agent(body.Obligor)}, body.ID
	case events.Transition:
		if body.Word == "" || body.State == events.StateDelegated {
			break // No message did it, or the commitment that it opens tells it better.
		}
		to, id = append(make([]inbox.Address, 0, 4), inbox.Channel(body.Channel)), body.ID
		if body.State == events.StateOpen || body.Word == events.WordCancel {
			to = append(to, holder(body.Commitment))
		}
		if body.Agent != body.Requester {
			to = append(to, inbox.Agent(body.Requester))
		}
		if body.State == events.StateOpen && body.Reassigned {
			// Whoever it was taken from must hear of that, or would work on.
			if from, _ := Get(tx, body.Previous); from.Obligor != "" && from.Obligor != body.Obligor {
				to = append(to, inbox.Agent(from.Obligor))
			}
		}
	}
	return to, id
}

// holder returns the address of whoever may answer c.
func holder(c events.Commitment) inbox.Address {
	if c.Obligor == "" {
		return inbox.Pool(c.Pool)
	}
	return inbox.Agent(c.Obligor)
}

// declinedForItself returns the pool's commitment that a DECLINE leaves open.
func declinedForItself(tx *state.Tx, a events.Accepted) (events.Commitment, bool) {
	if a.Word != events.WordDecline || a.Late {
		return events.Commitment{}, false
	}
	c, _ := newestUnder(tx, a.Ref)
	return c, c.State.Live() && c.Obligor == "" && c.Pool != "" && a.Sender != c.Requester
}
