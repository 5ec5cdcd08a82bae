package check

import (
	"bytes"
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

// A Subject is where a responder on NATS listens.
type Subject struct {
	Conn *nats.Conn
	Name string
}

func (s Subject) ask(ctx context.Context, question []byte) (Answer, error) {
	for {
		reply, err := s.Conn.RequestWithContext(ctx, s.Name, bytes.TrimSpace(question))
		if errors.Is(err, nats.ErrNoResponders) {
			if err = pause(ctx, retryPause); err == nil {
				continue
			}
		}
		switch {
		case errors.Is(err, nats.ErrMaxPayload):
			return Answer{Outcome: events.Unanswered, Why: "could not be asked, since the question is larger than the server allows"}, nil
		case err != nil:
			return Answer{}, err
		}
		return readAnswer(reply.Data), nil
	}
}
