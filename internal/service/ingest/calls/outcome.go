package calls

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

func (s *server) outcome(ctx context.Context, from bus.Caller, r events.OutcomeRequest) (o events.Resolution, _ error) {
	r.Channel = cmp.Or(r.Channel, events.DefaultChannel)
	if err := cmp.Or(checkName("channel", r.Channel), checkName("correlation_id", r.CorrelationID)); err != nil {
		return o, err
	}
	if r.Wait == 0 && r.MessageID == "" && !r.Progress {
		if c, ok, err := s.inHand(ctx, from, r.Ref); ok || err != nil {
			return events.Resolution{Commitment: c, Judgement: events.JudgementOpen}, err
		}
	}
	addresses := []inbox.Address{endOf(r.Ref)}
	if r.Progress {
		addresses = append(addresses, progressOf(r.Ref))
	}
	var request, end uint64
	err := s.feed.notifier.poll(ctx, from, r.Wait, make(chan struct{}, 1), addresses, func(last bool) (_ bool, again time.Time, err error) {
		if end == 0 {
			stored, err := s.services.Bus.Messages.End(ctx)
			if end = stored.Seq; err == nil && !last && !r.Progress {
				request, err = s.liveRequest(ctx, from, r, end)
			}
			if request != 0 || err != nil {
				return false, again, err // Its end will be notified.
			}
		}
		if request == 0 {
			request, err = s.requestOf(ctx, from, r, end)
		} else {
			_, err = s.await(ctx, s.stored, end, partitionOf(r.Channel))
		}
		if err != nil {
			return false, again, err
		}
		o, err = s.resolve(ctx, request, &r)
		if o.Judgement == events.JudgementPending {
			// Most verdicts come at once, and a slow one need not be seen the moment that it does.
			again = time.Now().Add(min(max(time.Since(o.Commitment.Ended)/10, 10*time.Millisecond), time.Second))
		}
		return o.Judgement.Final() || len(o.Progress) > 0, again, err
	})
	if err == nil && o.Commitment.State.Live() {
		err = s.addWaitingOn(ctx, &o.Commitment)
		o.Why = o.Commitment.WaitingOn
	}
	return o, err
}

// inHand returns the newest commitment under ref, if the caller may read it and it is being
// worked on. That is what a worker asks before it speaks, and the draft can tell.
func (s *server) inHand(ctx context.Context, from bus.Caller, ref events.Ref) (c events.Commitment, ok bool, _ error) {
	at, err := s.catchUp(ctx, s.draft, partitionOf(ref.Channel))
	if err == nil {
		err = s.tracker.Peek(ctx, func(tx *state.Tx) {
			if mayRead(tx, from, at.current())(ref.Channel) {
				c = commitment.Latest(tx, commitment.Newest(tx, ref).Request)
			}
		})
	}
	return c, c.State == events.StateAcknowledged, err
}

// liveRequest is [server.requestOf] from the draft, for the usual case: the newest request under
// its correlation id, still live, which the caller may read. For any other it returns 0.
func (s *server) liveRequest(ctx context.Context, from bus.Caller, r events.OutcomeRequest, through uint64) (uint64, error) {
	var newest events.Commitment
	at, err := s.await(ctx, s.draft, through, partitionOf(r.Channel))
	if err == nil {
		err = s.tracker.Peek(ctx, func(tx *state.Tx) {
			if mayRead(tx, from, at.current())(r.Channel) {
				newest = commitment.Newest(tx, r.Ref)
			}
		})
	}
	if err != nil || !newest.State.Live() {
		return 0, err
	}
	if is, err := s.isAbout(ctx, from, r, newest); !is {
		return 0, err
	}
	return newest.Request, nil
}

// isAbout reports whether r is about the newest commitment under its correlation id.
func (s *server) isAbout(ctx context.Context, from bus.Caller, r events.OutcomeRequest, newest events.Commitment) (bool, error) {
	if r.MessageID == "" || newest.Requester != from.Name {
		return r.MessageID == "", nil
	}
	m, err := s.message(ctx, newest.Request)
	return err == nil && m.ID == r.MessageID, err
}

// resolve says what a request has come to so far. Progress comes first, with no
// final judgement beside it, so that an asker who stops at one has missed none.
func (s *server) resolve(ctx context.Context, request uint64, r *events.OutcomeRequest) (o events.Resolution, _ error) {
	var basis grounds
	var recorded uint64
	c, err := store.View(s.store, func(tx *state.Tx) events.Commitment {
		c := commitment.Latest(tx, request)
		basis, recorded = groundsOf(tx, c), s.tracker.Recorded(tx)
		return c
	})
	if o.Commitment = c; err == nil && r.Progress {
		o.Progress, err = s.progress(ctx, request, &r.After)
	}
	switch {
	case err != nil || c.State.Live():
		o.Judgement = events.JudgementOpen
		return o, err
	case len(o.Progress) > 0:
		o.Judgement, o.Unjudged = events.JudgementPending, true
		return o, nil
	}

	if c.State != events.StateExpired {
		if o.Reply, err = s.message(ctx, c.Closed); err != nil {
			return o, err
		}
		if o.Reply.Word == "" && !o.Reply.Redacted {
			o.Reply = nil // The operator cancelled it.
		}
	}
	switch {
	case c.State != events.StateFulfilled:
		o.Judgement, o.Why = events.JudgementBroken, fmt.Sprintf("It ended as %s.", c.State)
	case c.Kind == events.WordQuery && o.Reply.Word == events.WordResponse:
		o.Judgement = events.JudgementKept
	default:
		s.addVerdict(ctx, &o, basis, recorded, time.Duration(r.VerdictWait))
	}
	return o, nil
}

// progress returns a request's next STATUS messages that say something, and moves after past them.
func (s *server) progress(ctx context.Context, request uint64, after *uint64) (said []events.Received, _ error) {
	room := budget{listing.DefaultLimit, answerBytes}
	for len(said) == 0 {
		seqs, err := store.View(s.store, func(tx *state.Tx) []uint64 { return commitment.Statuses(tx, request, *after) })
		if err != nil || len(seqs) == 0 {
			return nil, err
		}
		for _, seq := range seqs {
			m, err := s.message(ctx, seq)
			if err != nil {
				return nil, err
			}
			if m.Content != "" || m.Tool != nil {
				if !room.take(m) {
					break
				}
				said = append(said, *m)
			}
			*after = seq
		}
	}
	return said, nil
}

// requestOf waits for the store to reach a sequence, and returns the sequence of the COMMAND or QUERY that r is about.
func (s *server) requestOf(ctx context.Context, from bus.Caller, r events.OutcomeRequest, through uint64) (uint64, error) {
	if _, err := s.enterChannel(ctx, from, r.Channel, through); err != nil {
		return 0, err
	}
	newest, err := store.View(s.store, func(tx *state.Tx) events.Commitment { return commitment.Newest(tx, r.Ref) })
	switch {
	case err != nil:
		return 0, err
	case newest.ID == 0:
		return 0, bus.Errorf(http.StatusNotFound, "nothing was asked under %q in the channel %q; "+
			"if a request was rejected, as for a limit, its sender's inbox says why", r.CorrelationID, r.Channel)
	}
	if is, err := s.isAbout(ctx, from, r, newest); is || err != nil {
		return newest.Request, err
	}
	return s.requestByID(ctx, from, r)
}

// requestByID looks through every use of a correlation id, newest first, for the caller's message.
func (s *server) requestByID(ctx context.Context, from bus.Caller, r events.OutcomeRequest) (uint64, error) {
	page := func(_ context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
		return store.View(s.store, func(tx *state.Tx) listing.Page[events.Commitment] { return commitment.List(tx, f) })
	}
	var redacted []uint64 // These have lost their message ids.
	for c, err := range listing.All(ctx, listing.Filter{Channel: r.Channel, CorrelationID: r.CorrelationID, Newest: true}, page) {
		if err != nil {
			return 0, err
		}
		if c.ID != c.Request || c.Requester != from.Name {
			continue
		}
		m, err := s.message(ctx, c.ID)
		if err != nil || m.ID == r.MessageID {
			return c.ID, err
		}
		if m.Redacted {
			redacted = append(redacted, c.ID)
		}
	}
	switch len(redacted) {
	case 0:
		return 0, bus.Errorf(http.StatusConflict, "%s's message %.64q opened nothing under %q: that correlation id was still live, "+
			"or the message id had been used. Use new ones", from.Name, r.MessageID, r.CorrelationID)
	case 1:
		return redacted[0], nil
	}
	return 0, bus.Errorf(http.StatusGone, "%d of %s's requests under %q were redacted, so it is not known which of them %.64q was, if any",
		len(redacted), from.Name, r.CorrelationID, r.MessageID)
}
