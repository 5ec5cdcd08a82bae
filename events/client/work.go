package client

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/keepword/keepword/events"
)

// This file has what a handler can do while it works.

type jobKey struct{}

func jobOf(ctx context.Context) (*job, error) {
	j, ok := ctx.Value(jobKey{}).(*job)
	if !ok {
		return nil, errors.New("keepword: only a handler's context can speak about a task")
	}
	return j, nil
}

// Progress tells the requester how the work is going. The context must come from a
// [Handler]'s. Once that has ended, Progress says nothing and returns an error.
func Progress(ctx context.Context, content string) error {
	return status(ctx, events.Message{Content: clip(content)})
}

// Tool is [Progress] for a call of a tool that has been made, as expect.called asks.
func Tool(ctx context.Context, call events.ToolCall) error {
	call.Arguments, call.Result = clipJSON(call.Arguments), clipJSON(call.Result)
	return status(ctx, events.Message{Tool: &call})
}

// Attach stores an artefact, which the reply then cites. The context must come from a [Handler]'s.
func Attach(ctx context.Context, name string, body []byte) error {
	j, err := jobOf(ctx)
	if err != nil {
		return err
	}
	return j.attach(ctx, name, body)
}

func (j *job) attach(ctx context.Context, name string, body []byte) error {
	stored, err := j.PutArtefact(ctx, name, body)
	if err != nil {
		return err
	}
	return j.inTurn(ctx, func() error {
		j.artefacts = append(j.artefacts, stored)
		return nil
	})
}

func status(ctx context.Context, m events.Message) error {
	j, err := jobOf(ctx)
	if err != nil {
		return err
	}
	m.Word = events.WordStatus
	return j.speak(ctx, func() error {
		j.lastNews = time.Now()
		return j.Send(ctx, j.about(m))
	})
}

// speak lets the handler say something, if the task is still this worker's.
func (j *job) speak(ctx context.Context, say func() error) error {
	err := j.inTurn(ctx, func() error {
		if j.stopped.Load() {
			<-j.active.Done()
			return context.Cause(j.active)
		}
		if err := j.confirm(ctx); err != nil {
			return err
		}
		return say()
	})
	if errors.Is(err, errNotOwed) {
		j.abandon(err)
	}
	return err
}

// clipJSON replaces a long value with a string of its start.
func clipJSON(value json.RawMessage) json.RawMessage {
	if len(value) <= maxContentBytes {
		return value
	}
	start, _ := json.Marshal(clip(string(value))) // Strings always encode.
	return start
}
