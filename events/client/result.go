package client

import (
	"context"
	"errors"

	"github.com/keepword/keepword/events"
)

// A Handler does one task. What it returns decides the word:
//
//	a Result            DONE for a COMMAND, RESPONSE for a QUERY
//	[Decline]'s error   DECLINE
//	[HandOff]'s error   HANDOFF
//	any other error     FAILURE, with the error's text; so is a panic
//
// Its context ends when the task is cancelled, expires or passes to another
// worker, or when serving stops. An error then says nothing on the record.
type Handler func(context.Context, events.Task) (Result, error)

// A Result is what came of a task that was done.
type Result struct {
	Content   string
	Artefacts []events.Artefact // What a COMMAND made, for keepword to check.
	Token     string            // For a COMMAND's expect.token_sha256.
}

// Decline returns the error with which a [Handler] says that it will not do the
// task. The refusal may be nil; if it is not, it enters the agent's ledger.
func Decline(reason string, refusal *events.Refusal) error {
	return &otherWord{events.Message{Word: events.WordDecline, Content: reason, Refusal: refusal}}
}

// HandOff returns the error with which a [Handler] passes the task on to an
// agent, or to a pool such as "role:welder".
func HandOff(target, note string) error {
	return &otherWord{events.Message{Word: events.WordHandoff, Target: target, Content: note}}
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
		return events.Message{Word: events.WordFailure, Content: err.Error()}
	case kind == events.WordQuery:
		return events.Message{Word: events.WordResponse, Content: r.Content}
	}
	return events.Message{Word: events.WordDone, Content: r.Content, Artefacts: r.Artefacts, Token: r.Token}
}
