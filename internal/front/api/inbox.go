package api

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
)

const maxCallBytes = 64 << 10

// inboxRoutes pass each call to ingest just as an agent on NATS would make it.
func (s *server) inboxRoutes() (routes []route) {
	for _, call := range events.Calls() {
		routes = append(routes, route{"POST /v1/agents/{agent}/" + string(call), anyone, ofAgent(
			func(w http.ResponseWriter, r *http.Request, agent string) error { return s.passOn(w, r, call, agent) })})
	}
	return routes
}

func (s *server) passOn(w http.ResponseWriter, r *http.Request, call events.Call, agent string) error {
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	if err != nil {
		return err
	}
	// A call that is waiting must not hold up the front's shutdown.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.serving, cancel)()
	answer, err := s.Call(ctx, call, agent, s.principal(r).via(), request)
	if err != nil && s.serving.Err() != nil {
		return problem(http.StatusServiceUnavailable, "keepword is stopping; try again")
	}
	// The credential may have ended while the call waited.
	if err := s.admit(r, anyone); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, jsontext.Value(answer), err)
}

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
	answer, err := a.Client.Stream(ctx, http.MethodPost, "/v1/events", "application/cloudevents+json", bytes.NewReader(text))
	if err != nil {
		return receipt, err
	}
	stored, err := ReadAnswer[Stored](answer)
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
