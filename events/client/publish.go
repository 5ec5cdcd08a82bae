package client

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/keepword/keepword/internal/bus/group"
)

type publishCall = group.Call[*nats.Msg, struct{}]

// publish returns once a message is stored. It may share its sync with the agent's other messages.
func (a *Agent) publish(ctx context.Context, subject string, body []byte) error {
	msg, tried := &nats.Msg{Subject: subject, Data: body}, false
	return a.retry(ctx, answerTime, func(ctx context.Context) (err error) {
		// Whatever failed a batch, such as a server that takes none, does not fail the message again.
		if tried || len(body) > group.MaxMessageBytes {
			_, err = a.js.Publish(ctx, subject, body)
		} else {
			_, err = a.shared.Do(ctx, msg)
		}
		tried = true
		// NATS tells of a refused subject only on the connection.
		if last := a.conn.LastError(); err != nil && errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), strconv.Quote(subject)) {
			return last
		}
		return err
	})
}

// publishTogether batches only messages of one subject, which are let in or refused alike.
func (a *Agent) publishTogether(calls []*publishCall) {
	ctx, cancel := context.WithTimeout(context.Background(), answerTime)
	defer cancel()
	if len(calls) == 1 {
		_, calls[0].Err = a.js.PublishMsg(ctx, calls[0].In)
		return
	}
	bySubject := map[string][]*publishCall{}
	for _, call := range calls {
		bySubject[call.In.Subject] = append(bySubject[call.In.Subject], call)
	}
	var publishing sync.WaitGroup
	defer publishing.Wait()
	for _, alike := range bySubject {
		if len(alike) >= group.LeastBatch {
			publishing.Go(func() { a.publishBatch(ctx, alike) })
			continue
		}
		for _, call := range alike {
			publishing.Go(func() { _, call.Err = a.js.PublishMsg(ctx, call.In) })
		}
	}
}

func (a *Agent) publishBatch(ctx context.Context, calls []*publishCall) {
	msgs := make([]*nats.Msg, len(calls))
	for i, call := range calls {
		msgs[i] = call.In
	}
	_, err := jetstreamext.PublishMsgBatch(ctx, a.js, msgs)
	for _, call := range calls {
		call.Err = err
	}
}
