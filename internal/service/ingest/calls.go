package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// maxCalls bounds the calls in hand.
const maxCalls = 8192

// A callServer answers agents' calls, from NATS or through the HTTP front. It is apart
// from the service's queries, so that calls which wait never crowd those out,
// and it remembers nothing between calls, so any replica can take the next.
type callServer struct {
	bus      *bus.Bus
	db       *store.DB
	tracker  *stage.Runner
	notifier *notifier
	bidding  [256]sync.Mutex // By commitment; see [callServer.claim].
}

// A caller is the agent that a call's subject names.
type caller struct{ name, via string }

func (c caller) String() string {
	if c.via == "" {
		return c.name
	}
	return c.name + " via " + c.via
}

// mayRead returns whether a channel is covered by both the agent's grant and its
// relay's. One that has never had a grant is limited only by what the server lets through.
func (c caller) mayRead(tx *state.Tx) func(channel string) bool {
	own, granted := commitment.GrantOf(tx, c.name)
	relay, relayed := commitment.GrantOf(tx, c.via)
	return func(channel string) bool {
		return (!granted || own.Allows(channel)) && (!relayed || relay.Allows(channel))
	}
}

// checkChannel refuses a channel that is no name, or not the caller's to read.
func (d *callServer) checkChannel(ctx context.Context, from caller, channel string) error {
	may, err := current(ctx, d, from.mayRead)
	if err = cmp.Or(checkName("channel", channel), err); err == nil && !may(channel) {
		err = bus.Errorf(http.StatusForbidden, "%s has no grant for the channel %q", from, channel)
	}
	return err
}

type handler func(context.Context, caller, []byte) (any, error)

// open subscribes at once, so that no call is missed once the service has started.
func (d *callServer) open() daemon.Task {
	handlers := map[events.Call]handler{
		events.CallInbox: takes(d.inbox), events.CallChannel: takes(d.channel), events.CallTasks: takes(d.tasks),
		events.CallClaim: takes(d.claim), events.CallOutcome: takes(d.outcome), events.CallReceipt: takes(d.receipt),
	}
	calls := make(chan *nats.Msg, maxCalls)
	var subscriptions []*nats.Subscription
	var failed error
	keep := func(s *nats.Subscription, err error) {
		subscriptions, failed = append(subscriptions, s), errors.Join(failed, err)
	}
	for call := range handlers {
		keep(d.bus.Conn.ChanQueueSubscribe(d.bus.Subject(string(call), "*"), query.Ingest, calls))
	}
	keep(d.bus.Conn.Subscribe(d.bus.Subject("attestations", "*"), d.overhear))
	keep(d.bus.Conn.Subscribe(d.bus.Subject("ledger", "*"), d.overhear))

	return func(ctx context.Context) error {
		if failed != nil {
			return fmt.Errorf("take agents' calls: %w", failed)
		}
		serveCalls(ctx, calls, handlers)
		for _, s := range subscriptions {
			_ = s.Unsubscribe() // It fails only on a closed connection.
		}
		for len(calls) > 0 {
			respond(<-calls, nil, errStopping)
		}
		return nil
	}
}

var errStopping = bus.Errorf(http.StatusServiceUnavailable, "the %s service is stopping; try again", query.Ingest)

// serveCalls returns once ctx is done and every call in hand has been told so.
func serveCalls(ctx context.Context, calls <-chan *nats.Msg, handlers map[events.Call]handler) {
	var inHand sync.WaitGroup
	defer inHand.Wait()
	slots := make(chan struct{}, maxCalls)
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-calls:
			slots <- struct{}{}
			inHand.Go(func() {
				defer func() { <-slots }()
				answer, err := handle(ctx, msg, handlers)
				if err != nil && ctx.Err() != nil {
					err = errStopping
				}
				respond(msg, answer, err)
			})
		}
	}
}

func handle(ctx context.Context, msg *nats.Msg, handlers map[events.Call]handler) (any, error) {
	tokens := strings.Split(msg.Subject, ".") // PREFIX.CALL.AGENT
	name, ok := events.UnescapeName(tokens[2])
	if !ok {
		return nil, badRequest("the subject must end in the asker's name")
	}
	ctx, cancel := context.WithTimeout(ctx, query.CallTimeout)
	defer cancel()
	return handlers[events.Call(tokens[1])](ctx, caller{name, msg.Header.Get(query.ViaHeader)}, msg.Data)
}

// requestForm refuses a misspelt key, and takes a span as a number of seconds too.
var requestForm = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(
	json.UnmarshalFunc(func(text []byte, d *events.Duration) error { return d.UnmarshalText(bytes.Trim(text, `"`)) })))

// takes makes a handler of a function that wants its request decoded.
func takes[Request, Answer any](answer func(context.Context, caller, Request) (Answer, error)) handler {
	return func(ctx context.Context, from caller, body []byte) (any, error) {
		var request Request
		if len(bytes.TrimSpace(body)) == 0 {
			return answer(ctx, from, request)
		}
		err := json.Unmarshal(body, &request, requestForm)
		bad, _ := errors.AsType[*json.SemanticError](err)
		switch {
		case err == nil:
			return answer(ctx, from, request)
		case bad == nil || bad.JSONPointer == "":
			return nil, badRequest("the request must be a JSON object")
		case errors.Is(err, json.ErrUnknownName):
			return nil, badRequest("%.64s: is not a key of this request", bad.JSONPointer[1:])
		}
		return nil, badRequest("%.64s: has the wrong type or form", bad.JSONPointer[1:])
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

func respond(msg *nats.Msg, answer any, err error) {
	var body []byte
	if err == nil {
		body, err = json.Marshal(answer)
	}
	if err != nil {
		refused := &bus.StatusError{Status: http.StatusServiceUnavailable, Detail: fmt.Sprintf("the %s service: %v", query.Ingest, err)}
		errors.As(err, &refused)
		body, _ = json.Marshal(query.Failure{Error: refused})
	}
	_ = msg.Respond(body) // If that fails, the caller times out.
}

var (
	findingType   = []byte(events.Fact{Body: events.Finding{}}.Type())
	rejectionType = []byte(events.Fact{Body: events.Rejection{}}.Type())
)

// overhear notifies what the later stages find. What it misses is read by the
// agent's next call.
func (d *callServer) overhear(msg *nats.Msg) {
	if !bytes.Contains(msg.Data, findingType) && !bytes.Contains(msg.Data, rejectionType) {
		return
	}
	if f, err := events.DecodeFact(msg.Data); err == nil {
		_, to := inbox.Notice(f)
		d.notifier.notify(to)
	}
}

// current catches up with MESSAGES, and reads a snapshot.
func current[T any](ctx context.Context, d *callServer, read func(*state.Tx) T) (v T, _ error) {
	if _, err := d.tracker.Sync(ctx); err != nil {
		return v, err
	}
	return store.View(d.db, read)
}
