package calls

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// judgementTime is how long an outcome or a receipt waits for the attestor.
const judgementTime = 10 * time.Second

func (s *server) outcome(ctx context.Context, from bus.Caller, r events.OutcomeRequest) (o events.Resolution, _ error) {
	r.Channel = cmp.Or(r.Channel, events.DefaultChannel)
	if err := cmp.Or(s.checkChannel(ctx, from, r.Channel), checkName("correlation_id", r.CorrelationID)); err != nil {
		return o, err
	}
	request, err := s.requestOf(ctx, from, r)
	if err != nil {
		return o, err
	}
	err = s.notifier.poll(ctx, from, r.Wait, []inbox.Address{conversation(r.Ref)}, func() (_ bool, _ time.Time, err error) {
		o.Commitment, err = query.Current(ctx, s.tracker, func(tx *state.Tx) events.Commitment { return commitment.Latest(tx, request) })
		return !o.Commitment.State.Live(), time.Time{}, err
	})
	if err != nil || o.Commitment.State.Live() || o.Commitment.State == events.StateExpired {
		return o, err
	}
	return o, s.addReply(ctx, &o)
}

// requestOf returns the sequence of the COMMAND or QUERY that r is about.
func (s *server) requestOf(ctx context.Context, from bus.Caller, r events.OutcomeRequest) (uint64, error) {
	opened, err := query.Current(ctx, s.tracker, func(tx *state.Tx) []events.Commitment { return commitment.Requests(tx, r.Ref) })
	switch {
	case err != nil:
		return 0, err
	case len(opened) == 0:
		return 0, bus.Errorf(http.StatusNotFound, "nothing was asked under %q in the channel %q; "+
			"if a request was rejected, as for a limit, its sender's inbox says why", r.CorrelationID, r.Channel)
	case r.MessageID == "":
		return opened[0].ID, nil
	}
	return s.requestByID(ctx, from, r)
}

// requestByID looks through every use of a correlation id, newest first, for the caller's message.
func (s *server) requestByID(ctx context.Context, from bus.Caller, r events.OutcomeRequest) (uint64, error) {
	page := func(_ context.Context, f listing.Filter) (listing.Page[events.Commitment], error) {
		return store.View(s.tracker.Store, func(tx *state.Tx) listing.Page[events.Commitment] { return commitment.List(tx, f) })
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

// addReply adds the message that closed a commitment, and what was found in it.
func (s *server) addReply(ctx context.Context, o *events.Resolution) error {
	reply, err := s.message(ctx, o.Commitment.Closed)
	if err != nil || reply.Word == "" && !reply.Redacted {
		return err // With no error, it was the operator who cancelled it.
	}
	o.Reply = reply
	if o.Commitment.State != events.StateFulfilled {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, judgementTime)
	defer cancel()
	page, err := views.Findings[views.Attestor].AskAlone(ctx, s.services.Reader, listing.Filter{
		Channel: o.Commitment.Channel, CorrelationID: o.Commitment.CorrelationID, Since: o.Commitment.Opened,
	})
	o.Findings = slices.DeleteFunc(page.Rows, func(f events.Finding) bool { return f.Commitment != o.Commitment.ID })
	o.Unjudged = err != nil
	return nil
}

func (s *server) receipt(ctx context.Context, from bus.Caller, r events.ReceiptRequest) (receipt events.Receipt, _ error) {
	record, err := s.services.Bus.Messages.Get(ctx, max(r.Seq, 1))
	if err != nil && !errors.Is(err, bus.ErrNoRecord) {
		return receipt, err
	}
	channel, sender := events.ParseSubject(record.Subject)
	if record.Seq != r.Seq || !record.FromAgent() || sender != from.Name {
		return receipt, bus.Errorf(http.StatusNotFound, "%s sent no message that is stored under %d", from.Name, r.Seq)
	}
	// The agent may learn why it was refused in any channel, but its relay may not.
	may, err := s.readable(ctx, bus.Caller{Via: from.Via})
	if err != nil {
		return receipt, err
	}
	if !may(channel) {
		return receipt, bus.Errorf(http.StatusForbidden, "%s has no grant for the channel of that message", from.Via)
	}
	if err := s.tracker.Stages[0].Await(ctx, r.Seq); err != nil {
		return receipt, err
	}
	span := inbox.Span{
		Addresses: []inbox.Address{inbox.Channel(channel), inbox.Agent(sender)},
		After:     inbox.Position{Seq: r.Seq - 1}, Through: r.Seq, Limit: listing.MaxLimit,
	}
	own, err := store.View(s.tracker.Store, func(tx *state.Tx) inbox.Batch { return inbox.Read(tx, span) })
	if err != nil {
		return receipt, err
	}
	ctx, cancel := context.WithTimeout(ctx, judgementTime)
	defer cancel()
	judged, err := views.Deliveries[views.Attestor].AskAlone(ctx, s.services.Reader, span)
	receipt.Unjudged = err != nil
	return receipt, s.fillIn(&receipt, append(own.Deliveries, judged.Deliveries...))
}

func (s *server) fillIn(receipt *events.Receipt, deliveries []inbox.Delivery) (err error) {
	for _, delivery := range deliveries {
		switch f := delivery.Finding; {
		case delivery.Rejection != nil:
			receipt.Rejection = delivery.Rejection
		case f == nil:
			receipt.Accepted = true
			receipt.Commitment, err = s.commitment(delivery.Commitment)
		case f.Kind != events.FindingExpired && f.Kind != events.FindingStalled: // A message only shows a timer the time.
			receipt.Findings = append(receipt.Findings, *f)
		}
	}
	return err
}
