package calls

import (
	"context"
	"errors"
	"net/http"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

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
	at, err := s.catchUp(ctx, s.stored, 1<<s.services.Bus.InputLane(events.StreamMessages).Partition(record.Subject))
	if err != nil {
		return receipt, err
	}
	may, err := s.readable(bus.Caller{Via: from.Via}, at)
	if err != nil {
		return receipt, err
	}
	if !may(channel) {
		return receipt, bus.Errorf(http.StatusForbidden, "%s has no grant for the channel of that message", from.Via)
	}
	span := inbox.Span{
		Addresses: []inbox.Address{inbox.Channel(channel), inbox.Agent(sender)},
		After:     inbox.Position{Seq: r.Seq - 1}, Through: r.Seq, Limit: listing.MaxLimit,
	}
	own, err := store.View(s.store, func(tx *state.Tx) inbox.Batch { return inbox.Read(tx, span) })
	if err != nil {
		return receipt, err
	}
	judging, cancel := context.WithTimeout(ctx, judgementTime)
	defer cancel()
	judged, err := views.Deliveries[views.Attestor].AskAlone(judging, s.services.Reader, span)
	receipt.Unjudged = err != nil
	if err := s.fillIn(&receipt, append(own.Deliveries, judged.Deliveries...)); err != nil || receipt.Commitment == nil {
		return receipt, err
	}
	return receipt, s.addWaitingOn(ctx, receipt.Commitment)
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
