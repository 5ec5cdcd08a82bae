package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/keepword/keepword/events"
)

// recordTime is the longest that a recorded function is held up by one message.
const recordTime = 2 * time.Second

// Recorded returns work with each call put on the record, as the obligor's work for
// the requester: a COMMAND or QUERY with the argument and with name as its capability,
// then DONE or RESPONSE with the result, or FAILURE with the error. If keepword is
// down, the call still goes through, with a warning in the default [slog.Logger].
func Recorded[In, Out any](
	requester, obligor *Agent, kind events.Word, name string, work func(context.Context, In) (Out, error),
) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (out Out, err error) {
		id := rand.Text()
		say := func(from *Agent, m events.Message) bool {
			m.Channel, m.CorrelationID = obligor.channel, id
			return from.record(ctx, m)
		}
		if !say(requester, events.Message{ID: id, Word: kind, Target: obligor.name, Capability: name, Content: clip(name + "(" + show(in) + ")")}) {
			return work(ctx, in)
		}

		from, last := obligor, events.Message{Word: events.WordFailure, Content: "it panicked", InReplyTo: id}
		defer func() { say(from, last) }()
		out, err = work(ctx, in)
		held := parts(out)
		switch failure := cmp.Or(err, errorAmong(held)); {
		case errors.Is(err, context.Canceled) && ctx.Err() != nil:
			from, last = requester, events.Message{Word: events.WordCancel, Content: "the caller stopped waiting"}
		case failure == nil && slices.ContainsFunc(held, isUnrun):
			from, last = requester, events.Message{Word: events.WordCancel, Content: fmt.Sprintf("it returned a %T, so whether the work was done is not known", out)}
		default:
			last = replyTo(kind, Result{Content: clip(show(out))}, failure)
			last.InReplyTo = id
		}
		return out, err
	}
}

// record tries to send once, even if ctx is done, and reports whether the message was stored.
func (a *Agent) record(ctx context.Context, m events.Message) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTime)
	defer cancel()
	m = a.own(m)
	body, err := m.Encode()
	if err == nil {
		_, err = a.js.Publish(ctx, m.Subject(a.prefix), body)
	}
	if err != nil {
		slog.Warn("keepword did not record a "+string(m.Word), "agent", a.name, "error", err)
	}
	return err == nil
}

// parts returns a value and, if it is a slice, an array or a map, those of its members that are not nil.
func parts(value any) []any {
	all := []any{value}
	switch v := reflect.ValueOf(value); v.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map:
		if !slices.Contains([]reflect.Kind{reflect.Interface, reflect.Pointer, reflect.Func, reflect.Chan}, v.Type().Elem().Kind()) {
			break
		}
		for _, member := range v.Seq2() {
			if !member.IsNil() {
				all = append(all, member.Interface())
			}
		}
	default:
	}
	return all
}

// errorAmong returns the first value that is an error. A response with a status of 400 or more is one.
func errorAmong(values []any) error {
	for _, value := range values {
		if v := reflect.ValueOf(value); !v.IsValid() || v.IsZero() {
			continue
		}
		if err, ok := value.(error); ok {
			return err
		}
		if response, ok := value.(*http.Response); ok && response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("the result holds a response with the status %d", response.StatusCode)
		}
	}
	return nil
}

// isUnrun reports whether a value is work that has yet to be done, as an iterator or a channel is.
func isUnrun(value any) bool {
	kind := reflect.ValueOf(value).Kind()
	return kind == reflect.Func || kind == reflect.Chan
}

func show(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	if text, ok := value.([]byte); ok && utf8.Valid(text) {
		return string(text)
	}
	if text, err := json.Marshal(value); err == nil {
		return string(text)
	}
	return fmt.Sprint(value)
}
