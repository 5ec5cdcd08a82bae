package query

import (
	"context"
	"errors"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/views"
)

// texts implements [views.Texts] on the bus.
type texts struct{ bus *bus.Bus }

func (t texts) Message(ctx context.Context, seq uint64) (events.Received, error) {
	m, err := t.bus.Message(ctx, seq)
	switch {
	case errors.Is(err, bus.ErrNoRecord):
		return events.Received{Seq: seq, Redacted: true}, nil
	case errors.As(err, new(*bus.ArchiveError)):
		return events.Received{Seq: seq, Unreadable: true}, err
	}
	return m, err
}

func (t texts) Output(ctx context.Context, seq uint64) (string, error) {
	r, err := t.bus.Messages.GetStored(ctx, seq)
	switch {
	case errors.Is(err, bus.ErrNoRecord):
		return views.Redacted, nil
	case errors.As(err, new(*bus.ArchiveError)):
		return views.Unreadable, nil
	case err != nil:
		return "", err
	}
	f, err := r.Fact()
	output, _ := f.Body.(events.CheckOutput)
	return output.Text, err
}
