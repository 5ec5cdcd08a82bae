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

// A bell wakes the calls that wait for something under an address. A ring only
// says to look again, so one too many is harmless, and it may come before the
// commit, since a look begins by catching up.
type bell struct {
	mu        sync.Mutex
	listeners map[inbox.Address]map[chan struct{}]struct{}
	waiting   int
}

func newBell() *bell { return &bell{listeners: map[inbox.Address]map[chan struct{}]struct{}{}} }

// conversation is rung whenever a commitment under ref changes. Nothing is filed there.
func conversation(ref events.Ref) inbox.Address {
	return inbox.Address(state.Key("r", ref.Channel, ref.CorrelationID))
}

// apply posts and applies a fact, and rings for whoever it concerns.
func (b *bell) apply(tx *state.Tx, partition int, f events.Fact) {
	to := commitment.Post(tx, f)
	commitment.Apply(tx, partition, f)
	if t, ok := f.Body.(events.Transition); ok {
		// The obligor's other workers wait for its claim to run out.
		to = append(to, conversation(t.Ref), inbox.Agent(t.Obligor))
	}
	_, noticed := inbox.Notice(f)
	b.ring(append(to, noticed...))
}

func (b *bell) ring(addresses []inbox.Address) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, address := range addresses {
		for rung := range b.listeners[address] {
			select {
			case rung <- struct{}{}:
			default:
			}
		}
	}
}

// listen reports false if too many are waiting already.
func (b *bell) listen(rung chan struct{}, addresses []inbox.Address) bool {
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
		b.listeners[address][rung] = struct{}{}
	}
	return true
}

func (b *bell) leave(rung chan struct{}, addresses []inbox.Address) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting--
	for _, address := range addresses {
		if delete(b.listeners[address], rung); len(b.listeners[address]) == 0 {
			delete(b.listeners, address)
		}
	}
}

// A look reports whether it found what a call waits for. If not, it may name a
// time to look again even without a ring.
type look func() (found bool, again time.Time, err error)

// poll looks until it finds, fails, or the wait is over, which is no error.
func (b *bell) poll(ctx context.Context, wait events.Duration, addresses []inbox.Address, look look) error {
	if wait == 0 {
		_, _, err := look()
		return err
	}
	rung := make(chan struct{}, 1)
	if !b.listen(rung, addresses) {
		return bus.Refuse(http.StatusTooManyRequests, "%d calls are waiting already; try again", maxWaiting)
	}
	defer b.leave(rung, addresses)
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
		case <-rung:
		case <-due:
		case <-over:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
