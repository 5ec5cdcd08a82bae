package commitment

import (
	"math"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// maxAfterwards is how many of a channel's messages after a DONE are looked at.
const maxAfterwards = 20

// Work names the messages behind a commitment's DONE, by sequence.
type Work struct {
	Request  uint64   `json:"request"`
	Statuses []uint64 `json:"statuses"`
	Orders   []uint64 `json:"orders"` // The requests that were made for its sake.
	// Others are the messages in its channel, meanwhile or soon after, that moved no commitment, such as what its requester added.
	Others []uint64 `json:"others"`
	Reply  uint64   `json:"reply"`
	// Reviewable says that a REVIEW under its correlation id would now be about it.
	Reviewable bool `json:"reviewable"`
}

// A WorkQuery asks for the work behind a commitment, with or without the other messages.
type WorkQuery struct {
	Commitment uint64 `json:"commitment"`
	Others     bool   `json:"others,omitzero"`
}

// WorkOf returns the work behind a commitment, which has none unless it was a COMMAND and is fulfilled.
func WorkOf(tx *state.Tx, q WorkQuery) (w Work) {
	c, _ := Get(tx, q.Commitment)
	if c.State != events.StateFulfilled || c.Kind != events.WordCommand {
		return w
	}
	subject, _ := subjectOfReview(tx, c.Ref)
	w.Request, w.Reply = c.Request, c.Closed
	w.Reviewable = subject.ID == c.ID && !isForgotten(c, terms.HorizonOf(tx, 0).Through) // Every partition gets each horizon.
	for more := Statuses(tx, c.Request, 0); len(more) > 0 && len(w.Statuses) < doubt.MaxSteps; more = Statuses(tx, c.Request, more[len(more)-1]) {
		w.Statuses = append(w.Statuses, more...)
	}
	for child := range children.Scan(tx, c.Request, 0, false) {
		if child > c.Closed || len(w.Orders) == doubt.MaxSteps {
			break
		}
		w.Orders = append(w.Orders, child)
	}
	if !q.Others {
		return w
	}
	channel := []inbox.Address{inbox.Channel(c.Channel)}
	meanwhile := inbox.Read(tx, inbox.Span{Addresses: channel, After: inbox.Position{Seq: c.Request}, Through: c.Closed, Limit: doubt.MaxSteps})
	soonAfter := inbox.Read(tx, inbox.Span{Addresses: channel, After: inbox.Position{Seq: c.Closed}, Through: math.MaxInt64, Limit: maxAfterwards})
	for _, d := range append(meanwhile.Deliveries, soonAfter.Deliveries...) {
		if d.Commitment == 0 && d.Finding == nil && d.Rejection == nil {
			w.Others = append(w.Others, d.Seq)
		}
	}
	return w
}
