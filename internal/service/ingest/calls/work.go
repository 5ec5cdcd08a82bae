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
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
)

// tasks claims nothing, since the caller may have died while it waited.
func (s *server) tasks(ctx context.Context, from bus.Caller, r events.TasksRequest) (answer events.Tasks, _ error) {
	if err := cmp.Or(checkPools(r.Pools), s.checkNotRevoked(ctx, from)); err != nil {
		return answer, err
	}
	s.presence.announce(from.Name, inbox.Targets(r.Pools), min(time.Duration(r.Wait), events.MaxWait))
	err := s.notifier.poll(ctx, from, r.Wait, inbox.Addresses(from.Name, r.Pools), func() (_ bool, again time.Time, _ error) {
		began, who := time.Now(), s.applicant(ctx, from.Name)
		offers, err := query.Current(ctx, s.tracker, func(tx *state.Tx) (none commitment.Offers) {
			who.withheld = commitment.IsSuspended(tx, from.Name)
			if who.withheld {
				return none
			}
			may := mayRead(tx, from)
			return commitment.OffersTo(tx, from.Name, r.Pools, func(c events.Commitment) bool { return may(c.Channel) && who.qualifies(tx, c) }, time.Now())
		})
		if err == nil {
			answer.Tasks, err = s.describe(ctx, offers.Commitments, listing.PageSize(r.Limit))
		}
		again = offers.Lapse
		if who.withheld { // Trust and trials change with no notification.
			soon := time.Now().Add(max(gateTime, 10*time.Since(began)))
			if again.IsZero() || soon.Before(again) {
				again = soon
			}
		}
		return len(answer.Tasks) > 0, again, err
	})
	return answer, err
}

// checkNotRevoked tells a revoked agent so, where a server lets it in all the same. It would otherwise wait for ever.
func (s *server) checkNotRevoked(ctx context.Context, from bus.Caller) error {
	revoked, err := query.Current(ctx, s.tracker, func(tx *state.Tx) bool {
		g, _ := commitment.GrantOf(tx, from.Name)
		return g.Revoked
	})
	if revoked {
		return bus.Errorf(http.StatusForbidden, "%s was revoked; `keepword agent add` lets it in again", from.Name)
	}
	return err
}

// describe makes as many tasks as fit an answer. It leaves out one whose request
// was redacted, since nobody could know what to do.
func (s *server) describe(ctx context.Context, offered []events.Commitment, limit int) (tasks []events.Task, _ error) {
	room := budget{limit, answerBytes}
	for _, c := range offered {
		request, err := s.message(ctx, c.Request)
		if err != nil {
			return nil, err
		}
		if request.Redacted {
			continue
		}
		task := events.Task{Commitment: c, Request: *request}
		if c.ID != c.Request {
			if task.Handoff, err = s.message(ctx, c.ID); err != nil {
				return nil, err
			}
		}
		if !room.take(task) {
			break
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// claim puts a worker's bid on the record, which alone says who won. Taking
// turns here only spares those who would lose from saying anything.
func (s *server) claim(ctx context.Context, from bus.Caller, r events.ClaimRequest) (claim events.Claim, _ error) {
	if err := checkName("worker", r.Worker); err != nil {
		return claim, err
	}
	turn := &s.bidding[r.Commitment%uint64(len(s.bidding))]
	turn.Lock()
	defer turn.Unlock()

	var c events.Commitment
	bid, err := query.Current(ctx, s.tracker, func(tx *state.Tx) *events.Message {
		c, _ = commitment.Get(tx, r.Commitment)
		// A worker may always finish what it has begun.
		if !commitment.Holds(tx, from.Name, r) && (commitment.IsSuspended(tx, from.Name) || !s.applicant(ctx, from.Name).qualifies(tx, c)) {
			return nil
		}
		return commitment.Bid(tx, from.Name, r, time.Now())
	})
	if bid == nil || err != nil {
		return claim, err
	}
	if c.Unclaimed {
		s.presence.announce(from.Name, []string{c.Pool}, min(cmp.Or(time.Duration(r.Lease), events.DefaultLease), events.MaxWait))
	}
	bid.Via = from.Via
	body, err := bid.Encode()
	if err != nil {
		return claim, badRequest("%v", err)
	}
	if _, err := s.services.Bus.Publish(ctx, &nats.Msg{Subject: bid.Subject(s.services.Bus.Prefix), Data: body}); err != nil {
		return claim, err
	}
	claim.Held, err = query.Current(ctx, s.tracker, func(tx *state.Tx) bool { return commitment.Holds(tx, from.Name, r) })
	return claim, err
}
