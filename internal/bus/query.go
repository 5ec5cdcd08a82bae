package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

// QueryTimeout bounds the answer to one query.
const QueryTimeout = 30 * time.Second

const (
	maxQueries = 256 // In hand at once.
	startTime  = 3 * time.Second

	// takeTime is how long a replica has to say that it is at work on a question.
	// One that is paused still holds its subscription.
	takeTime = 3 * time.Second

	// An answer may be larger than a NATS message, so it comes in parts after an
	// empty message. All but the last part carry this header.
	moreHeader = "Keepword-More"
	partBytes  = 512 << 10
)

// A Query is something that one service answers, on
// PREFIX.query.SERVICE.NAME, with JSON both ways.
type Query[Request, Answer any] struct{ Service, Name string }

// ErrNotRunning says that no service was there to answer.
var ErrNotRunning = errors.New("is not running")

var errNotTaken = errors.New("no replica took the question up")

// A reply is the body of a query's answer.
type reply struct {
	Answer any          `json:"answer,omitzero"`
	Error  *StatusError `json:"refused,omitzero"`
}

// Ask puts the query to any one replica of its service.
func (q Query[Request, Answer]) Ask(ctx context.Context, b *Bus, request Request) (answer Answer, err error) {
	err = b.Ask(ctx, q.Service, q.Name, request, &answer)
	return answer, err
}

// Ask puts a query to any one replica of a service, and decodes its answer into
// what answer points to.
func (b *Bus) Ask(ctx context.Context, service, name string, request, answer any) error {
	r := reply{Answer: answer}
	body, err := json.Marshal(request)
	if err == nil {
		body, err = b.requestWithRetry(ctx, b.Subject("query", service, name), body)
	}
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	return askError(service, name, err, r.Error)
}

// askError returns why a request was not answered, or nil if it was.
func askError(service, name string, err error, answered *StatusError) error {
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("the %s service %w", service, ErrNotRunning)
	case err != nil:
		return fmt.Errorf("ask the %s service for %s: %w", service, name, err)
	case answered != nil:
		return answered
	}
	return nil
}

// requestWithRetry gives a service that is just starting a moment to appear.
// It asks again, and so perhaps another replica, if the question is not taken up.
func (b *Bus) requestWithRetry(ctx context.Context, subject string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout+time.Second)
	defer cancel()
	return backoff.Retry(ctx, func() ([]byte, error) {
		answer, err := b.replies.request(ctx, subject, body)
		for errors.Is(err, errNotTaken) {
			answer, err = b.replies.request(ctx, subject, body)
		}
		if err != nil && !errors.Is(err, nats.ErrNoResponders) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(startTime))
}

// Answer makes s answer q by calling answer, for many requests at once.
func (q Query[Request, Answer]) Answer(s *Server, answer func(context.Context, Request) (Answer, error)) {
	s.HandleQuery(q.Name, func(ctx context.Context, body []byte) (any, error) {
		var request Request
		if err := json.Unmarshal(body, &request); err != nil {
			return nil, err
		}
		return answer(ctx, request)
	})
}

// HandleQuery is [Query.Answer] for a handler that decodes its own request.
func (s *Server) HandleQuery(name string, handle func(context.Context, []byte) (any, error)) {
	handler := micro.HandlerFunc(func(r micro.Request) {
		// A question that is not taken up is put to another replica.
		s.start(s.queries, func(ctx context.Context) {
			_ = s.bus.Conn.Publish(r.Reply(), nil) // It is taken up.
			answer, err := handle(ctx, r.Data())
			var body []byte
			if err == nil {
				body, err = json.Marshal(reply{Answer: answer})
			}
			if err != nil {
				body, _ = json.Marshal(reply{Error: s.statusOf(ctx, err)})
			}
			s.respondInParts(r.Reply(), body)
		})
	})
	s.pending = append(s.pending, func() error {
		return s.service.AddEndpoint(name, handler, micro.WithEndpointSubject(s.bus.Subject("query", s.name, name)))
	})
}

// respondInParts sends an answer. If that fails, the asker times out.
func (s *Server) respondInParts(inbox string, body []byte) {
	for ; len(body) > partBytes; body = body[partBytes:] {
		_ = s.bus.Conn.PublishMsg(&nats.Msg{Subject: inbox, Header: nats.Header{moreHeader: {"1"}}, Data: body[:partBytes]})
	}
	_ = s.bus.Conn.Publish(inbox, body)
}
