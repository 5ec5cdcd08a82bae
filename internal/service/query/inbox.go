package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// CallTimeout bounds an agent's call, its wait included.
const CallTimeout = events.MaxWait + bus.QueryTimeout

// ViaHeader names who made a call in an agent's name.
const ViaHeader = "ce-via"

// Deliveries is the query for a service's own box.
func Deliveries(service string) bus.Query[inbox.Span, inbox.Batch] {
	return bus.Query[inbox.Span, inbox.Batch]{Service: service, Name: "deliveries"}
}

func (r Responder) serveDeliveries() {
	Deliveries(r.Service).Answer(r.Server, func(ctx context.Context, span inbox.Span) (inbox.Batch, error) {
		if _, err := r.Sync(ctx); err != nil {
			return inbox.Batch{}, err
		}
		return store.View(r.Store, func(tx *state.Tx) inbox.Batch { return inbox.Read(tx, span) })
	})
}

// A Failure is the answer to a call that could not be answered.
type Failure struct {
	Error *bus.StatusError `json:"error"`
}

// Call makes a call as the agent would on NATS, with JSON both ways. Via is who
// makes it in that name, if anyone does.
func (c Client) Call(ctx context.Context, call events.Call, agent, via string, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout+time.Second)
	defer cancel()
	msg := &nats.Msg{Subject: call.Subject(c.Bus.Prefix, agent), Data: request}
	if via != "" {
		msg.Header = nats.Header{ViaHeader: {via}}
	}
	reply, err := c.Bus.Conn.RequestMsgWithContext(ctx, msg)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, fmt.Errorf("the %s service %w", Ingest, bus.ErrNotRunning)
	}
	var failure Failure
	if err == nil {
		err = json.Unmarshal(reply.Data, &failure)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("ask the %s service for %s: %w", Ingest, call, err)
	case failure.Error != nil:
		return nil, failure.Error
	}
	return reply.Data, nil
}
