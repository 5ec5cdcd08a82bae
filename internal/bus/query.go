package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

// QueryTimeout bounds the answer to one query.
const QueryTimeout = 30 * time.Second

const (
	maxInFlight = 256
	startTime   = 3 * time.Second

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

// A StatusError is the error of a query that was understood and not answered.
// Status is the HTTP status that says why.
type StatusError struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (r *StatusError) Error() string { return r.Detail }

// Errorf returns a [*StatusError].
func Errorf(status int, format string, args ...any) error {
	return &StatusError{status, fmt.Sprintf(format, args...)}
}

// ErrNotRunning says that no service was there to answer.
var ErrNotRunning = errors.New("is not running")

var errNotTaken = errors.New("no replica took the question up")

type reply[Answer any] struct {
	Answer  Answer       `json:"answer,omitzero"`
	Refused *StatusError `json:"refused,omitzero"`
}

// Ask puts the query to any one replica of its service.
func (q Query[Request, Answer]) Ask(ctx context.Context, b *Bus, request Request) (Answer, error) {
	var r reply[Answer]
	body, err := json.Marshal(request)
	if err == nil {
		body, err = b.requestWithRetry(ctx, b.Subject("query", q.Service, q.Name), body)
	}
	if err == nil {
		err = json.Unmarshal(body, &r)
	}
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return r.Answer, fmt.Errorf("the %s service %w", q.Service, ErrNotRunning)
	case err != nil:
		return r.Answer, fmt.Errorf("ask the %s service for %s: %w", q.Service, q.Name, err)
	case r.Refused != nil:
		return r.Answer, r.Refused
	}
	return r.Answer, nil
}

// requestWithRetry gives a service that is just starting a moment to appear.
// It asks again, and so perhaps another replica, if the question is not taken up.
func (b *Bus) requestWithRetry(ctx context.Context, subject string, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, QueryTimeout+time.Second)
	defer cancel()
	return backoff.Retry(ctx, func() ([]byte, error) {
		answer, err := b.request(ctx, subject, body)
		for errors.Is(err, errNotTaken) {
			answer, err = b.request(ctx, subject, body)
		}
		if err != nil && !errors.Is(err, nats.ErrNoResponders) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(startTime))
}

func (b *Bus) request(ctx context.Context, subject string, body []byte) (answer []byte, _ error) {
	inbox, err := b.Conn.SubscribeSync(b.Conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	if err := b.Conn.PublishRequest(subject, inbox.Subject, body); err != nil {
		return nil, err
	}
	taken, cancel := context.WithTimeout(ctx, takeTime)
	defer cancel()
	if _, err := inbox.NextMsgWithContext(taken); err != nil {
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = errNotTaken
		}
		return nil, err
	}
	for {
		part, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		answer = append(answer, part.Data...)
		if part.Header.Get(moreHeader) == "" {
			return answer, nil
		}
	}
}

// A Server answers one service's queries. It shows up in `nats micro ls`.
type Server struct {
	bus     *Bus
	service micro.Service
	ctx     context.Context // Ends the queries in hand.
	cancel  context.CancelFunc
	slots   chan struct{} // One is held for each query in hand.
	err     error         // The first endpoint that could not be added.
	stop    sync.Once
}

// Serve starts a server with no queries yet.
func (b *Bus) Serve(service string) (*Server, error) {
	started, err := micro.AddService(b.Conn, micro.Config{Name: b.Prefix + "-" + service, Version: "1.0.0"})
	if err != nil {
		return nil, fmt.Errorf("serve queries: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &Server{bus: b, service: started, ctx: ctx, cancel: cancel, slots: make(chan struct{}, maxInFlight)}, nil
}

// Listen returns once the NATS server knows of every query added so far.
func (s *Server) Listen() error { return errors.Join(s.err, s.bus.Conn.Flush()) }

// Stop cancels the queries in hand and waits for them to return.
func (s *Server) Stop() {
	s.stop.Do(func() {
		_ = s.service.Stop() // It fails only on a closed connection.
		s.cancel()
		for range maxInFlight {
			s.slots <- struct{}{}
		}
	})
}

// Answer makes s answer q by calling answer, for many requests at once.
func (q Query[Request, Answer]) Answer(s *Server, answer func(context.Context, Request) (Answer, error)) {
	handle := func(body []byte) (r reply[Answer]) {
		ctx, cancel := context.WithTimeout(s.ctx, QueryTimeout)
		defer cancel()
		var request Request
		err := json.Unmarshal(body, &request)
		if err == nil {
			r.Answer, err = answer(ctx, request)
		}
		if err != nil && !errors.As(err, &r.Refused) {
			r.Refused = &StatusError{http.StatusServiceUnavailable, fmt.Sprintf("the %s service: %v", q.Service, err)}
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				r.Refused.Status = http.StatusGatewayTimeout // It is still catching up.
			}
		}
		return r
	}
	err := s.service.AddEndpoint(q.Name, micro.HandlerFunc(func(r micro.Request) {
		select {
		case s.slots <- struct{}{}:
		case <-s.ctx.Done():
			return
		}
		_ = s.bus.Conn.Publish(r.Reply(), nil) // It is taken up.
		go func() {
			defer func() { <-s.slots }()
			body, err := json.Marshal(handle(r.Data()))
			if err != nil {
				body, _ = json.Marshal(reply[Answer]{Refused: &StatusError{http.StatusInternalServerError, "the answer could not be encoded"}})
			}
			s.respond(r.Reply(), body)
		}()
	}), micro.WithEndpointSubject(s.bus.Subject("query", q.Service, q.Name)))
	s.err = errors.Join(s.err, err)
}

// respond sends an answer. If that fails, the asker times out.
func (s *Server) respond(inbox string, body []byte) {
	for ; len(body) > partBytes; body = body[partBytes:] {
		_ = s.bus.Conn.PublishMsg(&nats.Msg{Subject: inbox, Header: nats.Header{moreHeader: {"1"}}, Data: body[:partBytes]})
	}
	_ = s.bus.Conn.Publish(inbox, body)
}
