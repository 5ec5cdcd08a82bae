package calls

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/state"
)

// maxRepliedID is the longest id of a request that a claim repeats.
const maxRepliedID = 1 << 10

func (s *server) claim(ctx context.Context, from bus.Caller, r events.ClaimRequest) (events.Claim, error) {
	if err := checkName("worker", r.Worker); err != nil {
		return events.Claim{}, err
	}
	claim, wrote, err := s.bidBehindFence(ctx, from, s.applicant(from.Name), r)
	if wrote {
		return claim, err
	}
	at, err := s.catchUpWithOperator(ctx, s.draft)
	if err == nil {
		err = s.awaitCommitment(ctx, at, r.Commitment)
	}
	if err != nil {
		return events.Claim{}, err
	}
	return s.bid(ctx, from, s.applicant(from.Name), r, nil, s.services.Bus.PublishShared)
}

// bidBehindFence makes a bid that no other message can cross. Its other results count only if
// it wrote, which it does not for a task that needs more of the applicant's trust than is known.
func (s *server) bidBehindFence(ctx context.Context, from bus.Caller, who *applicant, r events.ClaimRequest) (claim events.Claim, wrote bool, err error) {
	known := *who
	known.unsettled = true
	wrote = s.fence.try(ctx, func(publish publisher) { claim, err = s.bid(ctx, from, &known, r, nil, publish) })
	return claim, wrote, err
}

// A bid is a claim that is worth storing.
type bid struct {
	status   *events.Message
	on       events.Commitment
	replaces uint64 // The sequence of the claim before.
	renews   bool   // That is the same worker's.
}

// bid puts a worker's bid on the record, which alone says who won. Taking turns here only
// spares those who would lose from saying anything. The caller has caught up, or is behind a
// [fence]. A reply, if there is one, goes first and is stored whatever becomes of the bid.
func (s *server) bid(
	ctx context.Context, from bus.Caller, who *applicant, r events.ClaimRequest, reply *nats.Msg, publish publisher,
) (claim events.Claim, _ error) {
	turn := &s.bidding[r.Commitment%uint64(len(s.bidding))]
	turn.Lock()
	defer turn.Unlock()

	var msgs []*nats.Msg
	if reply != nil {
		msgs = append(msgs, reply)
	}
	var b bid
	var overRate bool
	err := who.peek(ctx, func(tx *state.Tx) {
		b = bidOf(tx, from, who, r)
		overRate = b.status != nil && commitment.IsOverRate(tx, bus.PartitionOf(b.on.Channel), from.Name, time.Now(), len(msgs))
	})
	switch {
	case err != nil:
		return claim, err
	case reply != nil && (b.status == nil || overRate):
		_, err = publish(ctx, reply)
		return claim, err
	case overRate && b.renews:
		// An error would have the worker try again, while the reply that no rate holds back waits behind that.
		return events.Claim{Held: true, Throttled: true}, nil
	case overRate:
		return claim, errOverRate(from)
	case b.status == nil:
		return claim, nil
	}
	if b.on.Unclaimed {
		s.presence.announce(from.Name, []string{b.on.Pool}, min(cmp.Or(time.Duration(r.Lease), events.DefaultLease), events.MaxWait))
	}
	// Its correlation id may be used again before the bid is stored, and it must not count for that request.
	if request, err := s.message(ctx, b.on.Request); err == nil && len(request.ID) <= maxRepliedID {
		b.status.InReplyTo = request.ID
	}
	seq, err := s.say(ctx, from, publish, b.status, msgs...)
	if err != nil {
		return claim, err
	}
	return s.judgeBid(ctx, from, r, b, seq)
}

// bidOf returns one with no STATUS if the task is not to be had.
func bidOf(tx *state.Tx, from bus.Caller, who *applicant, r events.ClaimRequest) (b bid) {
	b.on, _ = commitment.Get(tx, r.Commitment)
	b.renews = commitment.Holds(tx, from.Name, r)
	mayWork := b.renews || !commitment.IsSuspended(tx, from.Name) && who.qualifies(tx, b.on) // It may always finish what it has begun.
	if mayWork && mayRead(tx, from, bus.PartitionOf(b.on.Channel))(b.on.Channel) {
		b.status, b.replaces = commitment.Bid(tx, from.Name, r, time.Now()), commitment.ClaimedAt(tx, r.Commitment)
	}
	return b
}

// say stores a message for a worker behind some others, and returns its sequence once it is decided.
func (s *server) say(ctx context.Context, from bus.Caller, publish publisher, m *events.Message, first ...*nats.Msg) (uint64, error) {
	m.Via = from.Via
	body, err := m.Encode()
	if err != nil {
		return 0, badRequest("%v", err)
	}
	seq, err := publish(ctx, append(first, &nats.Msg{Subject: m.Subject(s.services.Bus.Prefix), Data: body})...)
	if err == nil {
		_, err = s.await(ctx, s.draft, seq, partitionOf(m.Channel))
	}
	return seq, err
}

// judgeBid says what came of the bid that was stored at a sequence.
func (s *server) judgeBid(ctx context.Context, from bus.Caller, r events.ClaimRequest, b bid, seq uint64) (claim events.Claim, _ error) {
	var release *events.Message
	err := s.tracker.Peek(ctx, func(tx *state.Tx) {
		if claim.Held = commitment.Holds(tx, from.Name, r); claim.Held {
			claim.Throttled = commitment.ClaimedAt(tx, r.Commitment) == b.replaces // Another message used up the rate first.
		} else {
			release = commitment.Release(tx, b.on.Ref, r.Worker, seq)
		}
	})
	if release != nil {
		release.InReplyTo = b.status.InReplyTo
		_, err = s.say(ctx, from, s.services.Bus.PublishShared, release)
	}
	return claim, err
}

func errOverRate(from bus.Caller) error {
	return bus.Errorf(http.StatusTooManyRequests, "%s is over its limit of messages a second, and a claim is one; try again shortly", from.Name)
}
