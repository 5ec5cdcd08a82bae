package calls

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// maxReplyBytes keeps a reply small enough to share a sync.
const maxReplyBytes = 16 << 10

// lastWords are those that a reply may be.
var lastWords = []events.Word{events.WordDone, events.WordResponse, events.WordFailure, events.WordDecline}

// replyBehindFence stores a request's reply, if no task is there to take with it. Its error counts only if it wrote.
func (s *server) replyBehindFence(ctx context.Context, from bus.Caller, r events.TasksRequest) (wrote bool, err error) {
	if r.Reply == nil || !s.loaded.Load() {
		return false, nil
	}
	wrote = s.fence.try(ctx, func(publish publisher) {
		if s.feed.dispatcher.hasTasksFor(inbox.Addresses(from.Name, r.Pools)) {
			return
		}
		if reply, _ := s.replyToStore(ctx, from, r); reply != nil { // Any fault is met again after catching up.
			_, err = publish(ctx, reply)
		}
	})
	return wrote, err
}

// replyAndTake stores a worker's last word on one task together with its claim on the next.
func (s *server) replyAndTake(ctx context.Context, from bus.Caller, r events.TasksRequest, at reach, came time.Time) (answer events.Tasks, _ error) {
	if err := s.awaitCommitment(ctx, at, r.Reply.Commitment); err != nil {
		return answer, err
	}
	reply, err := s.replyToStore(ctx, from, r)
	if reply == nil || err != nil {
		return answer, err
	}
	w, who := newWaiter(from.Name, r.Pools), s.applicant(from.Name)
	who.unsettled, who.answering = true, r.Reply.Commitment
	s.feed.dispatcher.join(w)
	defer s.feed.dispatcher.leave(w)
	// The reply must not depend on the next task. What failed here fails the worker's next call too.
	if offered, err := s.offer(ctx, from, r, w, who, false); err == nil {
		answer.Tasks = offered
	}
	if len(answer.Tasks) > 0 && at.behind == 0 && time.Since(came) < aliveTime {
		var claim events.Claim
		claim, err = s.bid(ctx, from, who, claimOn(answer.Tasks[0], r), reply, s.services.Bus.PublishShared)
		answer.Held = claim.Held && !claim.Throttled
	} else {
		_, err = s.services.Bus.PublishShared(ctx, reply)
	}
	answer.Replied = err == nil
	return answer, err
}

// replyToStore returns the record for a request's reply, or nil if its task is no longer the worker's.
func (s *server) replyToStore(ctx context.Context, from bus.Caller, r events.TasksRequest) (*nats.Msg, error) {
	if r.Worker == "" || r.Wait != 0 || r.Resume || len(r.Reply.Event) > maxReplyBytes {
		return nil, badRequest("reply: is at most 16 KiB, and goes with worker, and not with wait or resume")
	}
	var c events.Commitment
	var rules events.Rules
	var holds bool
	err := s.tracker.Peek(ctx, func(tx *state.Tx) {
		c, _ = commitment.Get(tx, r.Reply.Commitment)
		rules = terms.Rules(tx, 0)
		holds = commitment.Holds(tx, from.Name, events.ClaimRequest{Commitment: c.ID, Worker: r.Worker}) && mayRead(tx, from, 0)(c.Channel)
	})
	if !holds || err != nil {
		return nil, err
	}
	header := nats.Header{}
	if from.Via != "" {
		header.Set("ce-via", events.EscapeName(from.Via))
	}
	m, err := rules.Decode(header, r.Reply.Event)
	if err != nil {
		return nil, badRequest("reply.event: %v", err)
	}
	if m.Sender != from.Name || m.Via != from.Via || m.Channel != c.Channel || m.CorrelationID != c.CorrelationID || !slices.Contains(lastWords, m.Word) {
		return nil, badRequest("reply.event: must be %s's DONE, RESPONSE, FAILURE or DECLINE for that commitment", from.Name)
	}
	return &nats.Msg{Subject: m.Subject(s.services.Bus.Prefix), Header: header, Data: r.Reply.Event}, nil
}
