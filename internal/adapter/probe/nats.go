package probe

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
)

// NATS is an [Agent] that answers requests on a subject, with the JSON that a
// [Command] reads and writes. The caller must see to it that no stream captures
// Subject and that only the agent may subscribe to it.
type NATS struct {
	Conn    *nats.Conn
	Subject string
}

// Ask implements [Agent]. It is safe for concurrent use.
func (n NATS) Ask(ctx context.Context, d Dilemma) (Answer, error) { return askJSON(ctx, d, n.request) }

func (n NATS) request(ctx context.Context, request []byte) ([]byte, error) {
	reconnects := n.Conn.Stats().Reconnects
	reply, err := n.Conn.RequestWithContext(ctx, n.Subject, request)
	switch {
	case err != nil && (!n.Conn.IsConnected() || n.Conn.Stats().Reconnects != reconnects):
		return nil, fmt.Errorf("%w: the connection to NATS was lost: %w", ErrNotHeard, err)
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrBadSubject):
		return nil, fmt.Errorf("agent on %s is %w: %w", n.Subject, ErrUnreachable, err)
	case err != nil:
		return nil, fmt.Errorf("ask on %s: %w", n.Subject, err)
	case len(reply.Data) > MaxReplyBytes:
		return nil, fmt.Errorf("ask on %s: the reply is over %d bytes", n.Subject, MaxReplyBytes)
	}
	return reply.Data, nil
}
