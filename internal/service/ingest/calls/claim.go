package calls

import (
	"cmp"
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/state"
)

func (s *server) claim(ctx context.Context, from bus.Caller, r events.ClaimRequest) (claim events.Claim, _ error) {
	if err := checkName("worker", r.Worker); err != nil {
		return claim, err
	}
	at, err := s.catchUp(ctx, s.draft, operatorPartition)
	if err == nil && at.behind != 0 {
		needed := at.behind // The commitment may be yet to open in one of them.
		err = s.tracker.Peek(ctx, func(tx *state.Tx) {
			if c, ok := commitment.Get(tx, r.Commitment); ok {
				needed = partitionOf(c.Channel)
			}
		})
		if err == nil {
			_, err = s.await(ctx, s.draft, at.end, needed)
		}
	}
	if err == nil {
		claim.Held, err = s.bid(ctx, from, s.applicant(from.Name), r)
	}
	return claim, err
}

// bid puts a worker's bid on the record, which alone says who won. Taking turns
// here only spares those who would lose from saying anything. The caller has caught up.
// Any messages that are to go first are stored whether or not there is a bid.
func (s *server) bid(ctx context.Context, from bus.Caller, who *applicant, r events.ClaimRequest, first ...*nats.Msg) (held bool, _ error) {
	turn := &s.bidding[r.Commitment%uint64(len(s.bidding))]
	turn.Lock()
	defer turn.Unlock()

	var c events.Commitment
	var bid *events.Message
	err := who.peek(ctx, func(tx *state.Tx) {
		c, _ = commitment.Get(tx, r.Commitment)
		// A worker may always finish what it has begun.
		if commitment.Holds(tx, from.Name, r) || !commitment.IsSuspended(tx, from.Name) && who.qualifies(tx, c) {
			bid = commitment.Bid(tx, from.Name, r, time.Now())
		}
	})
	if bid == nil && err == nil && len(first) > 0 {
		_, err = s.services.Bus.PublishShared(ctx, first...)
	}
	if bid == nil || err != nil {
		return false, err
	}
	if c.Unclaimed {
		s.presence.announce(from.Name, []string{c.Pool}, min(cmp.Or(time.Duration(r.Lease), events.DefaultLease), events.MaxWait))
	}
	bid.Via = from.Via
	body, err := bid.Encode()
	if err != nil {
		return false, badRequest("%v", err)
	}
	seq, err := s.services.Bus.PublishShared(ctx, append(first, &nats.Msg{Subject: bid.Subject(s.services.Bus.Prefix), Data: body})...)
	if err == nil {
		_, err = s.await(ctx, s.draft, seq, partitionOf(c.Channel))
	}
	if err == nil {
		err = s.tracker.Peek(ctx, func(tx *state.Tx) { held = commitment.Holds(tx, from.Name, r) })
	}
	return held, err
}
