package calls

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

const (
	maxPools = 64
	// answerBytes keeps an answer within one NATS message of 1 MiB.
	answerBytes = 960 << 10
	// laterStageTime is how long a page waits for a later stage's box. What that
	// holds is then left for a later page.
	laterStageTime = time.Second
	// searchTime is how long one look goes on past what the caller may not read.
	searchTime = 5 * time.Second
)

func (s *server) inbox(ctx context.Context, from bus.Caller, r events.InboxRequest) (events.Page, error) {
	if err := checkPools(r.Pools); err != nil {
		return events.Page{}, err
	}
	return s.read(ctx, from, inbox.Addresses(from.Name, r.Pools), r.Paging)
}

func (s *server) channel(ctx context.Context, from bus.Caller, r events.ChannelRequest) (events.Page, error) {
	channel := cmp.Or(r.Channel, events.DefaultChannel)
	if err := s.checkChannel(ctx, from, channel); err != nil {
		return events.Page{}, err
	}
	return s.read(ctx, from, []inbox.Address{inbox.Channel(channel)}, r.Paging)
}

func checkPools(p events.Pools) error {
	names := slices.Concat(p.Roles, p.Capabilities)
	if len(names) > maxPools {
		return badRequest("a call names at most %d roles and capabilities", maxPools)
	}
	for _, name := range names {
		if err := checkName("a role or capability", name); err != nil {
			return err
		}
	}
	return nil
}

// read returns the next page under some addresses, once there is one.
func (s *server) read(ctx context.Context, from bus.Caller, addresses []inbox.Address, p events.Paging) (page events.Page, _ error) {
	cursor, err := s.cursorAt(ctx, p.After)
	if err != nil {
		return page, err
	}
	limit := listing.PageSize(p.Limit)
	err = s.notifier.poll(ctx, from, p.Wait, addresses, func() (_ bool, again time.Time, _ error) {
		for began := time.Now(); ; {
			before := cursor
			batches, whole, err := s.gather(ctx, addresses, cursor, limit)
			if err == nil {
				page.Items, err = s.items(ctx, from, batches, &cursor, limit)
			}
			// What was gathered may all have been hidden from the caller, with more behind it.
			hidden := len(page.Items) == 0 && cursor != before && batches.HasDeliveries()
			if err == nil && hidden && time.Since(began) < searchTime {
				continue
			}
			if hidden {
				again = time.Now()
			} else if !whole {
				again = time.Now().Add(laterStageTime)
			}
			return len(page.Items) > 0, again, err
		}
	})
	page.Next = cursor.String()
	return page, err
}

func (s *server) cursorAt(ctx context.Context, after string) (inbox.Cursor, error) {
	if after == events.FromNow {
		return s.ends(ctx)
	}
	cursor, err := inbox.ParseCursor(after)
	if err != nil {
		return cursor, badRequest("after: %v", err)
	}
	return cursor, nil
}

// ends returns the cursor that is past everything stored so far.
func (s *server) ends(ctx context.Context) (inbox.Cursor, error) {
	messages, err := s.tracker.Sync(ctx)
	if err != nil {
		return inbox.Cursor{}, err
	}
	refusals, err := s.services.Bus.Refusals.End(ctx)
	return inbox.Cursor{inbox.Tracker: {Seq: messages.Seq}, inbox.Attestor: {Seq: messages.Seq}, inbox.Ledger: {Seq: refusals.Seq}}, err
}

// gather reads each box from the cursor on, and reports whether all answered.
func (s *server) gather(ctx context.Context, addresses []inbox.Address, from inbox.Cursor, limit int) (batches inbox.Batches, whole bool, _ error) {
	ends, err := s.ends(ctx)
	if err != nil {
		return batches, false, err
	}
	if from[inbox.Tracker].Seq > ends[inbox.Tracker].Seq {
		return batches, false, badRequest("after: is past the end of the record, so it is from another keepword")
	}
	span := func(box int) inbox.Span {
		return inbox.Span{Addresses: addresses, After: from[box], Through: ends[box].Seq, Limit: limit}
	}
	ctx, cancel := context.WithTimeout(ctx, laterStageTime)
	defer cancel()
	var asking sync.WaitGroup
	var missed [len(batches)]error
	for box, service := range map[int]string{inbox.Attestor: views.Attestor, inbox.Ledger: views.Verifier} {
		batches[box].Next = from[box]
		if from[box] == ends[box] {
			continue
		}
		asking.Go(func() {
			var batch inbox.Batch
			if batch, missed[box] = views.Deliveries[service].AskAlone(ctx, s.services.Reader, span(box)); missed[box] == nil {
				batches[box] = batch
			}
		})
	}
	batches[inbox.Tracker], err = store.View(s.tracker.Store, func(tx *state.Tx) inbox.Batch { return inbox.Read(tx, span(inbox.Tracker)) })
	asking.Wait()
	return batches, errors.Join(missed[:]...) == nil, err
}

// items makes as many items as fit a page, and moves the cursor past them.
func (s *server) items(ctx context.Context, from bus.Caller, batches inbox.Batches, cursor *inbox.Cursor, limit int) (items []events.Item, _ error) {
	may, err := s.readable(ctx, from)
	if err != nil {
		return nil, err
	}
	room := budget{limit, answerBytes}
	for delivery := range batches.Merge(cursor) {
		item, err := s.item(ctx, delivery)
		if err != nil {
			return nil, err
		}
		// Anyone can name it as a target, and it can name any role, in any channel.
		if channel := channelOf(item); channel != "" && !may(channel) {
			continue
		}
		if !room.take(item) {
			break
		}
		items = append(items, item)
	}
	return items, nil
}

// channelOf returns the channel whose words an item shows, if it shows any.
func channelOf(item events.Item) string {
	switch {
	case item.Commitment != nil:
		return item.Commitment.Channel
	case item.Message != nil:
		return item.Message.Channel
	}
	return ""
}

func (s *server) item(ctx context.Context, delivery inbox.Delivery) (item events.Item, err error) {
	if delivery.Finding != nil || delivery.Rejection != nil {
		return events.Item{Finding: delivery.Finding, Rejection: delivery.Rejection}, nil
	}
	if item.Message, err = s.message(ctx, delivery.Seq); err != nil {
		return item, err
	}
	item.Commitment, err = s.commitment(delivery.Commitment)
	if item.Commitment != nil && item.Message.Word == events.WordHandoff {
		item.Request, err = s.message(ctx, item.Commitment.Request)
	}
	return item, err
}

// commitment returns nil if there is none with that id.
func (s *server) commitment(id uint64) (*events.Commitment, error) {
	return store.View(s.tracker.Store, func(tx *state.Tx) *events.Commitment {
		if c, ok := commitment.Get(tx, id); ok {
			return &c
		}
		return nil
	})
}

// message reads an accepted message, or says that it was redacted.
func (s *server) message(ctx context.Context, seq uint64) (*events.Received, error) {
	m, err := s.services.Texts.Message(ctx, seq)
	return &m, err
}

// A budget is the room left in an answer. Any one row fits an empty answer.
type budget struct{ rows, bytes int }

func (b *budget) take(row any) bool {
	text, _ := json.Marshal(row) // If it fails, so does the answer, which says why.
	b.rows, b.bytes = b.rows-1, b.bytes-len(text)-1
	return b.rows >= 0 && b.bytes >= 0
}
