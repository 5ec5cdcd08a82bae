package api

import (
	"bytes"
	"context"
	"net/http"

	"github.com/keepword/keepword/events"
)

// An Agent is a client that speaks and asks in one name.
type Agent struct {
	Client Client
	Name   string
}

func ask[Answer any](ctx context.Context, a Agent, call events.Call, request any) (Answer, error) {
	return Call[Answer](ctx, a.Client, http.MethodPost, Path("/v1/agents", a.Name, string(call)), request)
}

// Send stores m in the agent's name, and returns what came of it. Of a REFUSAL
// it can say only that it was valid, which counts as accepted.
func (a Agent) Send(ctx context.Context, m events.Message) (receipt events.Receipt, _ error) {
	m.Sender = a.Name
	text, err := m.Encode()
	if err != nil {
		return receipt, err
	}
	stored, err := Send[Stored](ctx, a.Client, http.MethodPost, "/v1/events", "application/cloudevents+json", bytes.NewReader(text))
	if err != nil || m.Word == events.WordRefusal {
		return events.Receipt{Accepted: err == nil}, err
	}
	return ask[events.Receipt](ctx, a, events.CallReceipt, events.ReceiptRequest{Seq: stored.Seq})
}

// Inbox returns a page of the agent's inbox.
func (a Agent) Inbox(ctx context.Context, r events.InboxRequest) (events.Page, error) {
	return ask[events.Page](ctx, a, events.CallInbox, r)
}

// Channel returns a page of a channel.
func (a Agent) Channel(ctx context.Context, r events.ChannelRequest) (events.Page, error) {
	return ask[events.Page](ctx, a, events.CallChannel, r)
}

// Tasks returns the work that the agent could claim.
func (a Agent) Tasks(ctx context.Context, r events.TasksRequest) (events.Tasks, error) {
	return ask[events.Tasks](ctx, a, events.CallTasks, r)
}

// Outcome returns what a request has come to.
func (a Agent) Outcome(ctx context.Context, r events.OutcomeRequest) (events.Resolution, error) {
	return ask[events.Resolution](ctx, a, events.CallOutcome, r)
}

// Available returns who serves a pool.
func (a Agent) Available(ctx context.Context, r events.AvailableRequest) (events.Availability, error) {
	return ask[events.Availability](ctx, a, events.CallAvailable, r)
}
