package ingest

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// maxWaiting bounds the calls that wait at once, and leaves room for the others.
const maxWaiting = maxCalls / 2

// A notifier wakes the calls that wait for something under an address. A notification only
// says to look again, so one too many is harmless, and it may come before the
// commit, since a look begins by catching up.
type notifier struct {
	mu        sync.Mutex
	listeners map[inbox.Address]map[chan struct{}]struct{}
	waiting   int
}

func newNotifier() *notifier {
	return &notifier{listeners: map[inbox.Address]map[chan struct{}]struct{}{}}
}

// conversation is notified whenever a commitment under ref changes. Nothing is filed there.
func conversation(ref events.Ref) inbox.Address {
	return inbox.Address(state.Key("r", ref.Channel, ref.CorrelationID))
}

// apply posts and applies a fact, and notifies whoever it concerns.
func (b *notifier) apply(tx *state.Tx, partition int, f events.Fact) {
	to := commitment.Deliver(tx, f)
	commitment.Apply(tx, partition, f)
	if t, ok := f.Body.(events.Transition); ok {
		// The obligor's other workers wait for its claim to run out.
		to = append(to, conversation(t.Ref), inbox.Agent(t.Obligor))
	}
	_, noticed := inbox.Notice(f)
	b.notify(append(to, noticed...))
}

func (b *notifier) notify(addresses []inbox.Address) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, address := range addresses {
		for wake := range b.listeners[address] {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
}

// listen reports false if too many are waiting already.
func (b *notifier) listen(wake chan struct{}, addresses []inbox.Address) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == maxWaiting {
		return false
	}
	b.waiting++
	for _, address := range addresses {
		if b.listeners[address] == nil {
			b.listeners[address] = map[chan struct{}]struct{}{}
		}
		b.listeners[address][wake] = struct{}{}
	}
	return true
}

func (b *notifier) leave(wake chan struct{}, addresses []inbox.Address) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting--
	for _, address := range addresses {
		delete(b.listeners[address], wake)
		if len(b.listeners[address]) == 0 {
			delete(b.listeners, address)
		}
	}
}

// A look reports whether it found what a call waits for. If not, it may name a
// time to look again even without a notification.
type look func() (found bool, again time.Time, err error)

// poll looks until it finds, fails, or the wait is over, which is no error.
func (b *notifier) poll(ctx context.Context, wait events.Duration, addresses []inbox.Address, look look) error {
	if wait == 0 {
		_, _, err := look()
		return err
	}
	wake := make(chan struct{}, 1)
	if !b.listen(wake, addresses) {
		return bus.Errorf(http.StatusTooManyRequests, "%d calls are waiting already; try again", maxWaiting)
	}
	defer b.leave(wake, addresses)
	over := time.After(min(time.Duration(wait), events.MaxWait))
	for {
		found, again, err := look()
		if found || err != nil {
			return err
		}
		var due <-chan time.Time
		if !again.IsZero() {
			due = time.After(time.Until(again))
		}
		select {
		case <-wake:
		case <-due:
		case <-over:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
