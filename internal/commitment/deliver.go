package commitment

import (
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/inbox"
	"github.com/keepword/keepword/internal/listing"
	"github.com/keepword/keepword/internal/state"
)

// Recipients returns whom the message behind a fact is meant for, and the
// commitment that it is about. A message that changes nothing, such as a CANCEL
// from the wrong sender, reaches only its channel, so nobody acts on it.
func Recipients(tx *state.Tx, f events.Fact) (to []inbox.Address, id uint64) {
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
		to, id = []inbox.Address{inbox.Channel(body.Channel)}, body.ID
		if body.State == events.StateOpen || body.Word == events.WordCancel {
			to = append(to, holder(body.Commitment))
		}
		if body.Agent != body.Requester {
			to = append(to, inbox.Agent(body.Requester))
		}
	}
	return to, id
}

func deliver(tx *state.Tx, f events.Fact) {
	to, id := Recipients(tx, f)
	inbox.File(tx, inbox.Slip{Seq: f.Cause.Seq, Time: f.Time, Commitment: id}, to...)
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
	if a.Word != events.WordDecline {
		return events.Commitment{}, false
	}
	c, _ := under(tx, newest, refKey(a.Ref))
	return c, c.State.Live() && c.Obligor == "" && c.Pool != "" && a.Sender != c.Requester
}

// Requests returns the commitments that the latest requests under a correlation
// id opened, newest first.
func Requests(tx *state.Tx, ref events.Ref) (opened []events.Commitment) {
	for _, c := range commitments.Candidates(tx, listing.Filter{Channel: ref.Channel, CorrelationID: ref.CorrelationID, Newest: true}) {
		if c.ID == c.Request {
			if opened = append(opened, c); len(opened) == maxUses {
				break
			}
		}
	}
	return opened
}

// Latest returns the commitment that a request has come to, through its hand-offs.
func Latest(tx *state.Tx, request uint64) events.Commitment {
	step, _ := steps.First(tx, state.Range{Prefix: state.Key(state.Num(request), ""), Reverse: true})
	c, _ := Get(tx, step.Commitment)
	return c
}
