// Package query is how the services are asked, over NATS. What their state can
// answer is declared in [views]; the queries here are those that do something, or
// that ask about the service itself.
package query

import (
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/views"
)

// Persister is the one service that has no stage, and so no [views].
const Persister = "persister"

// WaitingOn is answered by ingest, which knows whose workers are asking for tasks.
var WaitingOn = bus.Query[[]uint64, map[uint64]string]{Service: views.Ingest, Name: "waiting_on"}

// A Client reads the whole system's state through its services.
type Client struct {
	views.Reader
	Bus *bus.Bus
}

// NewClient returns a client of the services on b.
func NewClient(b *bus.Bus) Client {
	waitingOn := func(ctx context.Context, ids []uint64) (map[uint64]string, error) { return WaitingOn.Ask(ctx, b, ids) }
	return Client{views.Reader{Remote: b.Ask, Texts: texts{b}, WaitingOn: waitingOn}, b}
}

// afterTracker asks a service that follows the tracker, once that has caught up.
func afterTracker[Request, Answer any](ctx context.Context, c Client, q bus.Query[Request, Answer], request Request) (answer Answer, _ error) {
	if _, err := views.Totals[views.Ingest].Ask(ctx, c.Reader, views.None{}); err != nil {
		return answer, err
	}
	return q.Ask(ctx, c.Bus, request)
}

// CallTimeout bounds an agent's call, its wait included.
const CallTimeout = events.MaxWait + bus.QueryTimeout

// Call makes a call as the agent would on NATS, with JSON both ways.
func (c Client) Call(ctx context.Context, call events.Call, from bus.Caller, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout+time.Second)
	defer cancel()
	return c.Bus.Call(ctx, views.Ingest, string(call), from, request)
}
