package bus

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

// A call is an agent's request, on PREFIX.NAME.AGENT, with JSON both ways. The
// server's permissions vouch for the last token.

// viaHeader names who made a call in an agent's name.
const viaHeader = "ce-via"

// A Caller is the agent that makes a call, and who does so in its name, if anyone does.
type Caller struct{ Name, Via string }

func (c Caller) String() string {
	if c.Via == "" {
		return c.Name
	}
	return c.Name + " via " + c.Via
}

// A failure is the answer to a call that could not be answered.
type failure struct {
	Error *StatusError `json:"error"`
}

// Call makes a call as the agent would, and returns the JSON of the answer.
func (b *Bus) Call(ctx context.Context, service, name string, from Caller, request []byte) ([]byte, error) {
	msg := &nats.Msg{Subject: b.Subject(name, events.EscapeName(from.Name)), Data: request}
	if from.Via != "" {
		msg.Header = nats.Header{viaHeader: {from.Via}}
	}
	var f failure
	answer, err := b.Conn.RequestMsgWithContext(ctx, msg)
	if err == nil {
		err = json.Unmarshal(answer.Data, &f)
	}
	if err := askError(service, name, err, f.Error); err != nil {
		return nil, err
	}
	return answer.Data, nil
}

// HandleCall makes s answer the calls of that name, for many at once.
func HandleCall[Name ~string, Request, Answer any](s *Server, name Name, limit Limit, answer func(context.Context, Caller, Request) (Answer, error)) {
	handle := func(ctx context.Context, msg *nats.Msg) ([]byte, error) {
		var request Request
		agent, ok := events.UnescapeName(msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:])
		if !ok {
			return nil, Errorf(http.StatusBadRequest, "the subject must end in the asker's name")
		}
		if err := decodeCall(msg.Data, &request); err != nil {
			return nil, err
		}
		v, err := answer(ctx, Caller{agent, msg.Header.Get(viaHeader)}, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(v)
	}
	s.Subscribe(s.bus.Subject(string(name), "*"), s.name, cap(limit.slots), func(msg *nats.Msg) {
		respond := func(body []byte, err error) {
			if err != nil {
				body, _ = json.Marshal(failure{s.statusOf(s.ctx, err)})
			}
			_ = msg.Respond(body) // If that fails, the caller times out.
		}
		if !s.start(limit, func(ctx context.Context) { respond(handle(ctx, msg)) }) {
			respond(nil, s.ctx.Err())
		}
	})
}

// callForm refuses a misspelt key, and takes a span as a number of seconds too.
var callForm = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(
	json.UnmarshalFunc(func(text []byte, d *events.Duration) error { return d.UnmarshalText(bytes.Trim(text, `"`)) })))

// decodeCall takes an empty body for the zero request. Its errors never quote the body.
func decodeCall(body []byte, request any) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	err := json.Unmarshal(body, request, callForm)
	bad, _ := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil:
		return nil
	case bad == nil || bad.JSONPointer == "":
		return Errorf(http.StatusBadRequest, "the request must be a JSON object")
	case errors.Is(err, json.ErrUnknownName):
		return Errorf(http.StatusBadRequest, "%.64s: is not a key of this request", bad.JSONPointer[1:])
	}
	return Errorf(http.StatusBadRequest, "%.64s: has the wrong type or form", bad.JSONPointer[1:])
}
