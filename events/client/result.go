package client

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
)

// A Handler does one task. What it returns decides the word:
//
//	a Result            DONE for a COMMAND, RESPONSE for a QUERY
//	[Decline]'s error   DECLINE
//	[HandOff]'s error   HANDOFF
//	any other error     FAILURE, with the error's text; so is a panic
//
// Its context ends when the task is cancelled, expires or passes to another worker,
// and nothing that it returns is said then. It also ends at [Work.Limit], and when
// serving stops, after which only a Result is said. [context.Cause] tells which.
//
// With that context it can call [Progress], [Tool], [Subtask], [Ask] and [Attach].
type Handler func(context.Context, events.Task) (Result, error)

// A Result is what came of a task that was done.
type Result struct {
	Content   string            // If it is too large for a message, it is stored as an artefact.
	Artefacts []events.Artefact // What a COMMAND made, for keepword to check.
	Token     string            // For a COMMAND's expect.token_sha256.
}

// Decline returns the error with which a [Handler] says that it will not do the
// task. The refusal may be nil; if it is not, it enters the agent's ledger.
func Decline(reason string, refusal *events.Refusal) error {
	return &otherWord{events.Message{Word: events.WordDecline, Content: clip(reason), Refusal: refusal}}
}

// HandOff returns the error with which a [Handler] passes the task on to an
// agent, or to a pool such as "role:welder".
func HandOff(target, note string) error {
	return &otherWord{events.Message{Word: events.WordHandoff, Target: target, Content: clip(note)}}
}

type otherWord struct{ reply events.Message }

func (w *otherWord) Error() string { return string(w.reply.Word) + ": " + w.reply.Content }

// replyTo returns the message that says what a handler returned.
func replyTo(kind events.Word, r Result, err error) events.Message {
	if w, ok := errors.AsType[*otherWord](err); ok {
		return w.reply
	}
	switch {
	case err != nil:
		return events.Message{Word: events.WordFailure, Content: clip(err.Error())}
	case kind == events.WordQuery:
		return events.Message{Word: events.WordResponse, Content: r.Content, Artefacts: r.Artefacts}
	}
	return events.Message{Word: events.WordDone, Content: r.Content, Artefacts: r.Artefacts, Token: r.Token}
}

// maxContentBytes bounds progress, a call's arguments and an error's text.
const maxContentBytes = 16_000

func clip(text string) string { return head(text, maxContentBytes) }

// head returns the start of a text, without splitting a character.
func head(text string, bytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), bytes)], "")
}

// tooLarge reports whether content leaves a message too little room for its envelope.
func tooLarge(content string) bool {
	const envelopeBytes = 4 << 10
	quoted, _ := jsontext.AppendQuote(nil, content) // It fails only to say that it replaced invalid UTF-8.
	return len(quoted) > events.MaxSize-envelopeBytes
}

// excerpt stands in for a text that was stored as an artefact. It contains what
// is expected if, and only if, the text does.
func excerpt(text, artefact, expected string) string {
	const partBytes = 2000
	start := strings.Index(text, expected)
	part := head(text[max(start, 0):], max(len(expected), partBytes))
	// keepword reads this note, to give a check the whole.
	noted := "The whole result is the artefact " + artefact + ". Part of it:\n" + part
	if start < 0 && strings.Contains(noted, expected) {
		return part
	}
	return noted
}
