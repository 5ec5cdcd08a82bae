package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

// A Server answers the requests to one service: other services' queries, and
// agents' calls. It shows up in `nats micro ls`. Add the handlers from one
// goroutine, and then call Listen.
type Server struct {
	bus           *Bus
	name          string
	service       micro.Service
	queries       Limit
	subscriptions []*nats.Subscription
	pending       []func() error // The subscriptions that Listen is to make.
	waits         []func(context.Context)

	ctx    context.Context // Ends the requests in hand.
	cancel context.CancelFunc
	inHand sync.RWMutex // Held for reading by each request in hand.
	idle   chan func()  // Goroutines that have answered a request wait here for the next.
}

// A Limit bounds one kind of request, so that it cannot crowd out another.
type Limit struct {
	slots   chan struct{} // One is held for each request in hand.
	timeout time.Duration
}

// NewLimit allows so many requests in hand, each for so long.
func NewLimit(requests int, timeout time.Duration) Limit {
	return Limit{make(chan struct{}, requests), timeout}
}

// Serve starts a server with no handlers yet.
func (b *Bus) Serve(name string) (*Server, error) {
	service, err := micro.AddService(b.Conn, micro.Config{Name: b.Prefix + "-" + name, Version: "1.0.0"})
	if err != nil {
		return nil, fmt.Errorf("serve requests: %w", err)
	}
	s := &Server{bus: b, name: name, service: service, queries: NewLimit(maxQueries, QueryTimeout), idle: make(chan func())}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Subscribe passes each message on a subject to handle, one at a time, until s
// stops. Replicas that name one queue share the messages.
func (s *Server) Subscribe(subject, queue string, pending int, handle nats.MsgHandler) {
	s.pending = append(s.pending, func() error {
		subscription, err := s.bus.Conn.QueueSubscribe(subject, queue, handle)
		if err != nil {
			return err
		}
		s.subscriptions = append(s.subscriptions, subscription)
		return subscription.SetPendingLimits(pending, nats.DefaultSubPendingBytesLimit)
	})
}

// After makes Listen wait for something before it takes any request.
func (s *Server) After(wait func(context.Context)) { s.waits = append(s.waits, wait) }

// Listen starts to take requests, and returns once the NATS server knows of every handler.
func (s *Server) Listen(ctx context.Context) (err error) {
	for _, wait := range s.waits {
		wait(ctx)
	}
	for _, subscribe := range s.pending {
		err = errors.Join(err, subscribe())
	}
	return errors.Join(err, s.bus.Conn.Flush())
}

// Stop cancels the requests in hand and waits for them to return.
func (s *Server) Stop() {
	// These fail only on a closed connection.
	_ = s.service.Stop()
	for _, subscription := range s.subscriptions {
		_ = subscription.Drain()
	}
	s.cancel()
	s.inHand.Lock()
	defer s.inHand.Unlock()
}

// start waits for room under a limit, and then does work in a goroutine. It
// reports false, and does nothing, once s is stopping.
func (s *Server) start(limit Limit, work func(context.Context)) bool {
	s.inHand.RLock()
	if s.ctx.Err() == nil {
		select {
		case limit.slots <- struct{}{}:
			s.inGoroutine(func() {
				defer s.inHand.RUnlock()
				defer func() { <-limit.slots }()
				ctx, cancel := context.WithTimeout(s.ctx, limit.timeout)
				defer cancel()
				work(ctx)
			})
			return true
		case <-s.ctx.Done():
		}
	}
	s.inHand.RUnlock()
	return false
}

// idleTime is how long a goroutine waits for another request.
const idleTime = 100 * time.Millisecond

// inGoroutine prefers one that is idle. A new one's stack must grow several times, which costs as much as a small request.
func (s *Server) inGoroutine(work func()) {
	select {
	case s.idle <- work:
		return
	default:
	}
	go func() {
		for idle := time.NewTimer(idleTime); ; {
			work()
			idle.Reset(idleTime)
			select {
			case work = <-s.idle:
			case <-idle.C:
				return
			}
		}
	}()
}

// statusOf returns what to tell the asker of a handler's error.
func (s *Server) statusOf(ctx context.Context, err error) *StatusError {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status
	}
	switch {
	case s.ctx.Err() != nil:
		return &StatusError{http.StatusServiceUnavailable, fmt.Sprintf("the %s service is stopping; try again", s.name)}
	case errors.Is(ctx.Err(), context.DeadlineExceeded): // It is still catching up.
		return &StatusError{http.StatusGatewayTimeout, fmt.Sprintf("the %s service: %v", s.name, err)}
	}
	return &StatusError{http.StatusServiceUnavailable, fmt.Sprintf("the %s service: %v", s.name, err)}
}
