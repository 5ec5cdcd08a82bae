package audit

import (
	"context"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
)

// maxKeptBytes bounds what is kept of a message. One that is longer keeps the start of its content.
const maxKeptBytes = 32 << 10

// texts implements [views.Texts] with as much of each message as views show.
type texts struct {
	messages map[uint64]*events.Received // By sequence; nil unless they are to be kept.
	expects  map[uint64]events.Expect
	outputs  map[uint64]string // Of remote checks, which only a bundle has.
	missing  string            // Stands for a message that there is not.
}

func newTexts(whole bool) texts {
	t := texts{expects: map[uint64]events.Expect{}, outputs: map[uint64]string{}}
	if whole {
		t.messages = map[uint64]*events.Received{}
	}
	return t
}

func (t texts) keep(m *events.Message, seq uint64, stored time.Time) {
	if !m.Expect.IsZero() {
		t.expects[seq] = m.Expect
	}
	if t.messages == nil || m.Word == events.WordRefusal {
		return
	}
	kept := &events.Received{Message: *m, Seq: seq, Stored: stored}
	if len(m.Data()) > maxKeptBytes {
		kept.Cut, kept.Message = true, events.Message{
			Word: m.Word, Sender: m.Sender, Time: m.Time, Inferred: m.Inferred, Target: m.Target, Expect: m.Expect, Artefacts: m.Artefacts,
			Verdict: m.Verdict, Usage: m.Usage, Tool: withoutTexts(m.Tool), Content: startOf(m.Text()),
		}
	}
	t.messages[seq] = kept
}

func withoutTexts(call *events.ToolCall) *events.ToolCall {
	if call == nil {
		return nil
	}
	return &events.ToolCall{Name: call.Name, OK: call.OK}
}

// startOf copies, so that the rest can be freed.
func startOf(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxKeptBytes)], ""))
}

func (t texts) Message(_ context.Context, seq uint64) (events.Received, error) {
	if m := t.messages[seq]; m != nil {
		return *m, nil
	}
	return events.Received{Seq: seq, Message: events.Message{Content: t.missing, Expect: t.expects[seq]}}, nil
}

func (t texts) Output(_ context.Context, seq uint64) (string, error) { return t.outputs[seq], nil }
