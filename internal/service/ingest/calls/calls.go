// Package calls answers agents' calls, from NATS or through the HTTP front: their
// inboxes, the work on offer, claims, outcomes and receipts.
package calls

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/gate"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// maxCalls bounds the calls in hand. It is apart from the bound on the service's
// queries, so that calls which wait never crowd those out.
const maxCalls = 8192

// A server answers calls. What it keeps in memory, every replica can tell for itself,
// so any can take the next call.
type server struct {
	services      query.Client
	tracker       *stage.Runner
	store         *store.DB
	stored, draft source
	fence         *fence
	feed          *Feed
	pools         map[string]gate.Pool // By target.
	presence      *presence
	bidding       [4096]sync.Mutex // By commitment; see [server.bid].

	loading sync.Mutex  // Held while the dispatcher is loaded.
	loaded  atomic.Bool // It has been.

	readingAhead atomic.Bool
}

// mayRead returns whether a channel is covered by both the agent's grant and its relay's, as a
// partition has them. One that has never had a grant is limited only by what the server lets through.
func mayRead(tx *state.Tx, c bus.Caller, partition int) func(channel string) bool {
	own, granted := commitment.GrantIn(tx, partition, c.Name)
	relay, relayed := commitment.GrantIn(tx, partition, c.Via)
	return func(channel string) bool {
		return (!granted || own.Allows(channel)) && (!relayed || relay.Allows(channel))
	}
}

// readable is mayRead as of a reach.
func (s *server) readable(c bus.Caller, at reach) (func(channel string) bool, error) {
	return store.View(s.store, func(tx *state.Tx) func(string) bool { return mayRead(tx, c, at.current()) })
}

// enterChannel waits for the store to have a channel up to a sequence, and refuses one that is not the caller's to read.
func (s *server) enterChannel(ctx context.Context, from bus.Caller, channel string, through uint64) (reach, error) {
	at, err := s.await(ctx, s.stored, through, partitionOf(channel))
	if err != nil {
		return at, err
	}
	may, err := s.readable(from, at)
	if err == nil && !may(channel) {
		err = bus.Errorf(http.StatusForbidden, "%s has no grant for the channel %q", from, channel)
	}
	return at, err
}

// Serve answers agents' calls from the tracker's store and its feed. The task that it returns must run meanwhile.
func Serve(requests *bus.Server, b *bus.Bus, tracker *stage.Runner, db *store.DB, feed *Feed, pools map[string]gate.Pool) func(context.Context) error {
	s := &server{services: query.NewClient(b), tracker: tracker, store: db, feed: feed, pools: pools, presence: newPresence(requests, b)}
	s.stored, s.draft = source{tracker.Await, tracker.Positions}, source{tracker.AwaitDraft, tracker.DraftPositions}
	s.fence = &fence{bus: b, draft: s.draft}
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
		requests.Subscribe(b.OutputLane(later.Out).Filter(), "", nats.DefaultSubPendingMsgsLimit, feed.notifier.noticeLater)
	}
	return s.loadForPools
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
