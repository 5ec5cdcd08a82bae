package calls

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/listing"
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
	// laterStageGrace is how long it waits for that once the tracker's box has something.
	laterStageGrace = 400 * time.Millisecond
	// searchTime is how long one look goes on past what the caller may not read.
	searchTime = 5 * time.Second
)

// A reader is one call for a page.
type reader struct {
	*server
	from      bus.Caller
	addresses []inbox.Address
	channel   string // Set if it reads one channel.
	cursor    inbox.Cursor
	limit     int
	wake      chan struct{}
}

func (s *server) inbox(ctx context.Context, from bus.Caller, r events.InboxRequest) (events.Page, error) {
	if err := checkPools(r.Pools); err != nil {
		return events.Page{}, err
	}
	return (&reader{server: s, from: from, addresses: inbox.Addresses(from.Name, r.Pools)}).read(ctx, r.Paging)
}

func (s *server) channel(ctx context.Context, from bus.Caller, r events.ChannelRequest) (events.Page, error) {
	channel := cmp.Or(r.Channel, events.DefaultChannel)
	if err := checkName("channel", channel); err != nil {
		return events.Page{}, err
	}
	return (&reader{server: s, from: from, addresses: []inbox.Address{inbox.Channel(channel)}, channel: channel}).read(ctx, r.Paging)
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

// read returns the next page, once there is one.
func (r *reader) read(ctx context.Context, p events.Paging) (page events.Page, err error) {
	if r.cursor, err = r.cursorAt(ctx, p.After); err != nil {
		return page, err
	}
	r.limit, r.wake = listing.PageSize(p.Limit), make(chan struct{}, 1)
	err = r.feed.notifier.poll(ctx, r.from, p.Wait, r.wake, r.addresses, func(last bool) (_ bool, again time.Time, _ error) {
		if last && p.Wait != 0 {
			return false, again, nil // Anything new would have woken it.
		}
		for began := time.Now(); ; {
			at, err := r.catchUpToRead(ctx)
			if err != nil {
				return false, again, err
			}
			before := r.cursor
			found, err := r.gather(ctx, at)
			if err == nil {
				page.Items, err = r.items(ctx, at, found.batches)
			}
			// What was gathered may all have been hidden from the caller, with more behind it.
			hidden := len(page.Items) == 0 && r.cursor != before && found.any
			if err == nil && hidden && time.Since(began) < searchTime {
				continue
			}
			if hidden {
				again = time.Now()
			} else if !found.whole {
				again = time.Now().Add(laterStageTime)
			}
			return len(page.Items) > 0, again, err
		}
	})
	page.Next = r.cursor.String()
	return page, err
}

func (r *reader) catchUpToRead(ctx context.Context) (reach, error) {
	if r.channel == "" {
		return r.catchUp(ctx, r.stored, r.cursor.Needs())
	}
	end, err := r.services.Bus.Messages.End(ctx)
	if err != nil {
		return reach{}, err
	}
	at, err := r.enterChannel(ctx, r.from, r.channel, end.Seq)
	at.whole = at.end // No other partition files anything for it.
	return at, err
}

func (s *server) cursorAt(ctx context.Context, after string) (inbox.Cursor, error) {
	if after == events.FromNow {
		messages, err := s.services.Bus.Messages.End(ctx)
		if err != nil {
			return inbox.Cursor{}, err
		}
		return s.ends(ctx, messages.Seq)
	}
	cursor, err := inbox.ParseCursor(after)
	if err != nil {
		return cursor, badRequest("after: %v", err)
	}
	return cursor, nil
}

// ends returns the cursor that is past a sequence of MESSAGES, and past all of REFUSALS so far.
func (s *server) ends(ctx context.Context, messages uint64) (ends inbox.Cursor, _ error) {
	refusals, err := s.services.Bus.Refusals.End(ctx)
	ends.At[inbox.Tracker].Seq, ends.At[inbox.Attestor].Seq, ends.At[inbox.Ledger].Seq = messages, messages, refusals.Seq
	return ends, err
}

// items makes as many items as fit a page, and moves the cursor past them.
func (r *reader) items(ctx context.Context, at reach, batches inbox.Batches) (items []events.Item, _ error) {
	may, err := r.readable(r.from, at)
	if err != nil {
		return nil, err
	}
	room := budget{r.limit, answerBytes}
	for delivery := range batches.Merge(&r.cursor) {
		item, err := r.item(ctx, delivery)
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
	if item.Message, err = s.messageOrNote(ctx, delivery.Seq); err != nil {
		return item, err
	}
	item.Commitment, err = s.commitment(delivery.Commitment)
	if item.Commitment != nil && item.Message.Word == events.WordHandoff {
		item.Request, err = s.messageOrNote(ctx, item.Commitment.Request)
	}
	return item, err
}

// messageOrNote says so of a message that the archive cannot give, so that the reader comes to what is new.
func (s *server) messageOrNote(ctx context.Context, seq uint64) (*events.Received, error) {
	m, err := s.message(ctx, seq)
	if errors.As(err, new(*bus.ArchiveError)) {
		return &events.Received{Seq: seq, Unreadable: true}, nil
	}
	return m, err
}

// commitment returns nil if there is none with that id.
func (s *server) commitment(id uint64) (*events.Commitment, error) {
	return store.View(s.store, func(tx *state.Tx) *events.Commitment {
		if c, ok := commitment.Get(tx, id); ok {
			return &c
		}
		return nil
	})
}

// A budget is the room left in an answer. Any one row fits an empty answer.
type budget struct{ rows, bytes int }

func (b *budget) take(row any) bool {
	text, _ := json.Marshal(row) // If it fails, so does the answer, which says why.
	b.rows, b.bytes = b.rows-1, b.bytes-len(text)-1
	return b.rows >= 0 && b.bytes >= 0
}
