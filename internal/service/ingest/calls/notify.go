package calls

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/state"
)

// maxWaiting bounds the calls that wait at once, and leaves room for the others.
const maxWaiting = maxCalls / 2

// A Notifier wakes the calls that wait for something under an address. A notification only
// says to look again, so one too many is harmless, and it may come before the
// commit, since a look begins by catching up.
type Notifier struct {
	mu        sync.Mutex
	listeners map[inbox.Address]map[chan struct{}]struct{}
	waiting   int
	waitingOf map[string]int // By caller.
}

// NewNotifier returns one that nobody waits on.
func NewNotifier() *Notifier {
	return &Notifier{listeners: map[inbox.Address]map[chan struct{}]struct{}{}, waitingOf: map[string]int{}}
}

// conversation is notified whenever a commitment under ref changes. Nothing is filed there.
func conversation(ref events.Ref) inbox.Address {
	return inbox.Address(state.Key("r", ref.Channel, ref.CorrelationID))
}

// Apply delivers and applies one of the tracker's facts, and notifies whoever it concerns.
func (n *Notifier) Apply(tx *state.Tx, partition int, f events.Fact) {
	to := commitment.Deliver(tx, f)
	pipeline.Tracker.Apply(tx, partition, f)
	if t, ok := f.Body.(events.Transition); ok {
		// The obligor's other workers wait for its claim to run out.
		to = append(to, conversation(t.Ref), inbox.Agent(t.Obligor))
	}
	_, noticed := inbox.Notice(f)
	n.notify(append(to, noticed...))
}

var notices = pipeline.TypesOf(events.Finding{}, events.Rejection{})

// noticeLater notifies whoever a later stage's fact concerns. What it misses is
// read by the agent's next call.
func (n *Notifier) noticeLater(msg *nats.Msg) {
	r := bus.Record{Header: msg.Header, Data: msg.Data}
	if notices.Skips(r) {
		return
	}
	if f, err := r.Fact(); err == nil {
		_, to := inbox.Notice(f)
		n.notify(to)
	}
}

func (n *Notifier) notify(addresses []inbox.Address) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, address := range addresses {
		for wake := range n.listeners[address] {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
}

// listen reports false if the caller has its share already. That is as many calls as
// there is room left for, so one caller takes at most half, and the next half the rest.
func (n *Notifier) listen(caller string, wake chan struct{}, addresses []inbox.Address) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waitingOf[caller] >= maxWaiting-n.waiting {
		return false
	}
	n.waiting++
	n.waitingOf[caller]++
	for _, address := range addresses {
		if n.listeners[address] == nil {
			n.listeners[address] = map[chan struct{}]struct{}{}
		}
		n.listeners[address][wake] = struct{}{}
	}
	return true
}

func (n *Notifier) leave(caller string, wake chan struct{}, addresses []inbox.Address) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting--
	n.waitingOf[caller]--
	if n.waitingOf[caller] == 0 {
		delete(n.waitingOf, caller)
	}
	for _, address := range addresses {
		delete(n.listeners[address], wake)
		if len(n.listeners[address]) == 0 {
			delete(n.listeners, address)
		}
	}
}

// A look reports whether it found what a call waits for. If not, it may name a
// time to look again even without a notification.
type look func() (found bool, again time.Time, err error)

// poll looks until it finds, fails, or the wait is over, which is no error.
func (n *Notifier) poll(ctx context.Context, from bus.Caller, wait events.Duration, addresses []inbox.Address, look look) error {
	if wait == 0 {
		_, _, err := look()
		return err
	}
	wake := make(chan struct{}, 1)
	if !n.listen(from.Name, wake, addresses) {
		return bus.Errorf(http.StatusTooManyRequests, "%s has its share of the calls that may wait at once; try again", from.Name)
	}
	defer n.leave(from.Name, wake, addresses)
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
