package bus

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A question to a cluster gets this long at first, and then twice as long each
// time. Together that outlasts an election.
const (
	firstTry = time.Second
	lastTry  = 8 * time.Second
)

var (
	errNoLeader = errors.New("it has no leader")
	errShort    = errors.New("it ends too soon")
)

// retryDuringElection asks again while a replicated stream is between leaders, since a
// question that is put to a dead node is never answered.
func retryDuringElection[V any](ctx context.Context, s *Stream, ask func(context.Context) (V, error)) (V, error) {
	if s.Copies == 1 {
		return ask(ctx)
	}
	for wait := firstTry; ; wait *= 2 {
		try, cancel := context.WithTimeout(ctx, wait)
		answer, err := ask(try)
		again := wait < lastTry && isTransient(err)
		if again {
			<-try.Done()
		}
		cancel()
		if !again || ctx.Err() != nil {
			return answer, err
		}
	}
}

// isTransient reports whether err is one that a change of leader can cause.
func isTransient(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.Code == http.StatusServiceUnavailable
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, errNoLeader) || errors.Is(err, errShort)
}
