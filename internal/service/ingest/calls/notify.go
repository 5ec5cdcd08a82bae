package calls

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/state"
)

// maxWaiting bounds the calls that wait at once, and leaves room for the others.
const maxWaiting = maxCalls / 2

// A notifier wakes the calls that wait for something under an address. A notification only
// says to look again, so one too many is harmless.
type notifier struct {
	mu        sync.Mutex
	listeners map[inbox.Address]map[chan struct{}]struct{}
	waiting   int
	waitingOf map[string]int // By caller.
}

func newNotifier() *notifier {
	return &notifier{listeners: map[inbox.Address]map[chan struct{}]struct{}{}, waitingOf: map[string]int{}}
}

// endOf is notified when a commitment under ref closes, and progressOf when one
// moves and stays live. Nothing is filed at either.
func endOf(ref events.Ref) inbox.Address {
	return inbox.Address(state.Key("e", ref.Channel, ref.CorrelationID))
}

func progressOf(ref events.Ref) inbox.Address {
	return inbox.Address(state.Key("s", ref.Channel, ref.CorrelationID))
}

var notices = pipeline.TypesOf(events.Finding{}, events.Rejection{})

// noticeLater notifies whoever a later stage's fact concerns. What it misses is
// read by the agent's next call.
func (n *notifier) noticeLater(msg *nats.Msg) {
	r := bus.Record{Header: msg.Header, Data: msg.Data}
	if notices.Skips(r) {
		return
	}
	if f, err := r.Fact(); err == nil {
		_, to := inbox.Notice(f)
		n.notify(slices.Values(to))
	}
}

// addHeard adds to a set those of some addresses that a call listens to.
func (n *notifier) addHeard(heard map[inbox.Address]struct{}, lists ...[]inbox.Address) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, addresses := range lists {
		for _, address := range addresses {
			if n.listeners[address] != nil {
				heard[address] = struct{}{}
			}
		}
	}
}

func (n *notifier) notify(addresses iter.Seq[inbox.Address]) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for address := range addresses {
		for wake := range n.listeners[address] {
			signal(wake)
		}
	}
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// listen reports false if the caller has its share already. That is as many calls as
// there is room left for, so one caller takes at most half, and the next half the rest.
func (n *notifier) listen(caller string, wake chan struct{}, addresses []inbox.Address) bool {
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

func (n *notifier) leave(caller string, wake chan struct{}, addresses []inbox.Address) {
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
// time to look again even without a notification. After the last there is no other.
type look func(last bool) (found bool, again time.Time, err error)

// poll looks until it finds, fails, or the wait is over, which is no error. It signals
// wake for what is committed under the addresses, if the first look begins by catching up.
func (n *notifier) poll(ctx context.Context, from bus.Caller, wait events.Duration, wake chan struct{}, addresses []inbox.Address, look look) error {
	if wait == 0 {
		_, _, err := look(true)
		return err
	}
	if !n.listen(from.Name, wake, addresses) {
		return bus.Errorf(http.StatusTooManyRequests, "%s has its share of the calls that may wait at once; try again", from.Name)
	}
	defer n.leave(from.Name, wake, addresses)
	over := time.After(min(time.Duration(wait), events.MaxWait))
	for last := false; ; {
		found, again, err := look(last)
		if found || last || err != nil {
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
			last = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
