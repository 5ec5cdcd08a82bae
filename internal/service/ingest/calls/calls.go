// Package calls answers agents' calls, from NATS or through the HTTP front: their
// inboxes, the work on offer, claims, outcomes and receipts.
package calls

import (
	"cmp"
	"context"
	"net/http"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/gate"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
)

// maxCalls bounds the calls in hand. It is apart from the bound on the service's
// queries, so that calls which wait never crowd those out.
const maxCalls = 8192

// A server answers calls. It remembers only who has lately asked for tasks, as every
// replica does, so any can take the next.
type server struct {
	services query.Client
	tracker  query.State
	notifier *Notifier
	pools    map[string]gate.Pool // By target.
	presence *presence
	bidding  [256]sync.Mutex // By commitment; see [server.claim].
}

// mayRead returns whether a channel is covered by both the agent's grant and its
// relay's. One that has never had a grant is limited only by what the server lets through.
func mayRead(tx *state.Tx, c bus.Caller) func(channel string) bool {
	own, granted := commitment.GrantOf(tx, c.Name)
	relay, relayed := commitment.GrantOf(tx, c.Via)
	return func(channel string) bool {
		return (!granted || own.Allows(channel)) && (!relayed || relay.Allows(channel))
	}
}

// readable is mayRead once the tracker has caught up.
func (s *server) readable(ctx context.Context, c bus.Caller) (func(channel string) bool, error) {
	return query.Current(ctx, s.tracker, func(tx *state.Tx) func(string) bool { return mayRead(tx, c) })
}

// checkChannel refuses a channel that is no name, or not the caller's to read.
func (s *server) checkChannel(ctx context.Context, from bus.Caller, channel string) error {
	may, err := s.readable(ctx, from)
	if err = cmp.Or(checkName("channel", channel), err); err == nil && !may(channel) {
		err = bus.Errorf(http.StatusForbidden, "%s has no grant for the channel %q", from, channel)
	}
	return err
}

// Serve answers agents' calls from the tracker's state. The tracker
// must apply its facts through the notifier.
func Serve(requests *bus.Server, b *bus.Bus, tracker query.State, notifier *Notifier, pools map[string]gate.Pool) {
	s := &server{services: query.NewClient(b), tracker: tracker, notifier: notifier, pools: pools, presence: newPresence(requests, b)}
	limit := bus.NewLimit(maxCalls, query.CallTimeout)
	bus.HandleCall(requests, events.CallInbox, limit, s.inbox)
	bus.HandleCall(requests, events.CallChannel, limit, s.channel)
	bus.HandleCall(requests, events.CallTasks, limit, s.tasks)
	bus.HandleCall(requests, events.CallClaim, limit, s.claim)
	bus.HandleCall(requests, events.CallOutcome, limit, s.outcome)
	bus.HandleCall(requests, events.CallReceipt, limit, s.receipt)
	bus.HandleCall(requests, events.CallTrust, limit, s.trust)
	bus.HandleCall(requests, events.CallAvailable, limit, s.available)
	query.WaitingOn.Answer(requests, s.waitingOn)
	for _, later := range []*pipeline.Stage{pipeline.Attestor, pipeline.Ledger} {
		requests.Subscribe(b.OutputLane(later.Out).Filter(), "", nats.DefaultSubPendingMsgsLimit, notifier.noticeLater)
	}
}

func badRequest(format string, args ...any) error {
	return bus.Errorf(http.StatusBadRequest, format, args...)
}

// checkName refuses a field that is not a name.
func checkName(field, name string) error {
	if err := events.CheckName(name); err != nil {
		return badRequest("%s: %v", field, err)
	}
	return nil
}
