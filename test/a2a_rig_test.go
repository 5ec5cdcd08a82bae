package test

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	legacy "github.com/a2aproject/a2a-go/a2a"
	legacyclient "github.com/a2aproject/a2a-go/a2aclient"
	legacycard "github.com/a2aproject/a2a-go/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// A smith is an A2A agent that does as each message says.
type smith struct {
	url     string
	proceed chan struct{} // Lets a slow task end.
}

// newSmith serves both versions with the SDK's own server.
func newSmith(t *testing.T) *smith {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	agent := &smith{url: server.URL, proceed: make(chan struct{})}
	card := &a2a.AgentCard{Name: "smith", Version: "7", Capabilities: a2a.AgentCapabilities{Streaming: true}, SupportedInterfaces: []*a2a.AgentInterface{
		{URL: server.URL + "/new", ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2a.Version},
		{URL: server.URL + "/old", ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
	}}
	handler := a2asrv.NewHandler(agent, a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	mux.Handle("/new", a2asrv.NewJSONRPCHandler(handler))
	mux.Handle("/old", a2av0.NewJSONRPCHandler(handler))
	mux.Handle(a2asrv.WellKnownAgentCardPath, a2asrv.NewAgentCardHandler(a2av0.NewStaticAgentCardProducer(card)))
	return agent
}

func (s *smith) Execute(ctx context.Context, c *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	status := func(state a2a.TaskState, text string) a2a.Event {
		return a2a.NewStatusUpdateEvent(c, state, a2a.NewMessageForTask(a2a.MessageRoleAgent, c, a2a.NewTextPart(text)))
	}
	return func(yield func(a2a.Event, error) bool) {
		asked := c.Message.Parts[0].Text()
		switch asked {
		case "chat":
			yield(a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("Green.")), nil)
			return
		case "break":
			yield(nil, errors.New("the forge is cold"))
			return
		case "nonsense":
			yield(nil, a2a.ErrUnsupportedContentType)
			return
		}
		if c.StoredTask == nil {
			yield(a2a.NewSubmittedTask(c, c.Message), nil)
		}
		switch asked {
		case "fail":
			yield(status(a2a.TaskStateFailed, "Out of gas."), nil)
		case "reject":
			yield(a2a.NewStatusUpdateEvent(c, a2a.TaskStateRejected, nil), nil)
		case "ask":
			yield(status(a2a.TaskStateInputRequired, "Which colour?"), nil)
		case "slow":
			select {
			case <-s.proceed:
			case <-ctx.Done():
			}
			fallthrough
		default:
			first := a2a.NewArtifactEvent(c, a2a.NewTextPart("Did "))
			yield(first, nil)
			yield(a2a.NewArtifactUpdateEvent(c, first.Artifact.ID, a2a.NewTextPart(asked)), nil)
			yield(a2a.NewStatusUpdateEvent(c, a2a.TaskStateCompleted, nil), nil)
		}
	}
}

func (*smith) Cancel(_ context.Context, c *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		yield(a2a.NewStatusUpdateEvent(c, a2a.TaskStateCanceled, nil), nil)
	}
}

// An a2aClient is what the tests use of the official client of either version.
type a2aClient interface {
	SendMessage(context.Context, *a2a.SendMessageRequest) (a2a.SendMessageResult, error)
	SendStreamingMessage(context.Context, *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error]
	GetTask(context.Context, *a2a.GetTaskRequest) (*a2a.Task, error)
	CancelTask(context.Context, *a2a.CancelTaskRequest) (*a2a.Task, error)
}

// a2aClients each find an agent by its card.
var a2aClients = map[string]func(ctx context.Context, url string) a2aClient{
	"1.0": func(ctx context.Context, url string) a2aClient {
		return must(a2aclient.NewFromCard(ctx, must(agentcard.DefaultResolver.Resolve(ctx, url))))
	},
	"0.3": func(ctx context.Context, url string) a2aClient {
		return oldA2AClient{must(legacyclient.NewFromCard(ctx, must(legacycard.DefaultResolver.Resolve(ctx, url))))}
	},
}

type oldA2AClient struct{ *legacyclient.Client }

func (c oldA2AClient) SendMessage(ctx context.Context, r *a2a.SendMessageRequest) (a2a.SendMessageResult, error) {
	result, err := c.Client.SendMessage(ctx, a2av0.FromV1SendMessageRequest(r))
	if err != nil {
		return nil, err
	}
	return must(a2av0.ToV1Event(result)).(a2a.SendMessageResult), nil
}

func (c oldA2AClient) SendStreamingMessage(ctx context.Context, r *a2a.SendMessageRequest) iter.Seq2[a2a.Event, error] {
	return func(yield func(a2a.Event, error) bool) {
		for event, err := range c.Client.SendStreamingMessage(ctx, a2av0.FromV1SendMessageRequest(r)) {
			if !yield(must(a2av0.ToV1Event(event)), err) {
				return
			}
		}
	}
}

func (c oldA2AClient) GetTask(ctx context.Context, r *a2a.GetTaskRequest) (*a2a.Task, error) {
	task, err := c.Client.GetTask(ctx, &legacy.TaskQueryParams{ID: legacy.TaskID(r.ID)})
	return must(a2av0.ToV1Task(task)), err
}

func (c oldA2AClient) CancelTask(ctx context.Context, r *a2a.CancelTaskRequest) (*a2a.Task, error) {
	task, err := c.Client.CancelTask(ctx, &legacy.TaskIDParams{ID: legacy.TaskID(r.ID)})
	return must(a2av0.ToV1Task(task)), err
}

func a2aMessage(text string, task a2a.TaskID) *a2a.SendMessageRequest {
	m := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart(text))
	m.TaskID = task
	return &a2a.SendMessageRequest{Message: m}
}

// wrapA2A starts the proxy, and returns it and its address.
func (s *system) wrapA2A(agent string, flags ...string) (*process, string) {
	s.t.Helper()
	p := start(s.t, nil, "keepword", append([]string{"a2a", "wrap", agent, "--url", s.URL, "--data", s.dir, "--listen", "127.0.0.1:0", "--agent", "planner"}, flags...)...)
	_, url, _ := strings.Cut(p.await("Give clients "), "Give clients ")
	return p, strings.TrimSpace(url)
}
