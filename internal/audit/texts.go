package audit

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/views"
)

// texts implements [views.Texts] with as much of each message as views show.
type texts struct {
	excerpts map[uint64]excerpt // By sequence; nil unless they are to be kept.
	expects  map[uint64]events.Expect
}

type excerpt struct {
	text  string
	usage events.Usage
}

func (t texts) keep(seq uint64, m *events.Message) {
	if t.excerpts != nil && m.Word != events.WordRefusal {
		t.excerpts[seq] = excerpt{views.Excerpt(events.Received{Message: *m}, views.StepBytes), m.Usage}
	}
	if !m.Expect.IsZero() {
		t.expects[seq] = m.Expect
	}
}

func (t texts) Message(_ context.Context, seq uint64) (events.Received, error) {
	return events.Received{Seq: seq, Message: events.Message{Content: t.excerpts[seq].text, Usage: t.excerpts[seq].usage, Expect: t.expects[seq]}}, nil
}

// Output has none to give, since an audit asks no remote check.
func (texts) Output(context.Context, uint64) (string, error) { return "", nil }
