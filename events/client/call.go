package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

const (
	pollTime   = events.Duration(20 * time.Second)
	answerTime = 15 * time.Second // For one try, beside any wait.

	firstPause = 50 * time.Millisecond
	lastPause  = 2 * time.Second
)

// lenient reads an answer whatever the data that it hands on may hold.
var lenient = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A statusError is the answer to a call that keepword understood and did not answer.
type statusError struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (r *statusError) Error() string { return r.Detail }

// call makes a call that may wait so long before it answers.
func call[Answer any](ctx context.Context, a *Agent, c events.Call, request any, wait events.Duration) (Answer, error) {
	return callOrRepeat[Answer](ctx, a, c, request, request, wait)
}

// callOrRepeat is call with another request for every try after the first.
func callOrRepeat[Answer any](ctx context.Context, a *Agent, c events.Call, request, repeat any, wait events.Duration) (answer Answer, _ error) {
	var reply []byte
	body, err := json.Marshal(request)
	if err == nil {
		err = a.retry(ctx, min(time.Duration(wait), events.MaxWait)+answerTime, func(ctx context.Context) (err error) {
			if reply, err = a.ask(ctx, c, body); err != nil {
				body, _ = json.Marshal(repeat) // It is of the same type as the request.
			}
			return err
		})
	}
	if err == nil {
		err = jsonv2.Unmarshal(reply, &answer, lenient)
	}
	if err != nil {
		return answer, fmt.Errorf("keepword: %s: %w", c, err)
	}
	return answer, nil
}

// callOnce is call with no wait, and no second try.
func callOnce[Answer any](ctx context.Context, a *Agent, c events.Call, request any) (answer Answer, _ error) {
	body, err := marshal(request)
	if err != nil {
		return answer, err
	}
	var reply []byte
	if err := a.once(ctx, answerTime, func(ctx context.Context) (err error) { reply, err = a.ask(ctx, c, body); return err }); err != nil {
		return answer, err
	}
	err = jsonv2.Unmarshal(reply, &answer, lenient)
	return answer, err
}

func (a *Agent) ask(ctx context.Context, c events.Call, body []byte) ([]byte, error) {
	reply, err := a.conn.RequestWithContext(ctx, c.Subject(a.prefix, a.name), body)
	if err != nil {
		return nil, err
	}
	return reply.Data, errorIn(reply.Data)
}

// marshal leaves the bytes of an event as they are, which [json.Marshal] would escape.
func marshal(request any) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(request)
	return body.Bytes(), err
}

func errorIn(answer []byte) error {
	if !bytes.Contains(answer, []byte(`"error"`)) {
		return nil
	}
	var failure struct{ Error *statusError }
	if err := json.Unmarshal(answer, &failure); err != nil || failure.Error == nil {
		return err
	}
	return failure.Error
}

// retry tries until it succeeds, fails in a way that time cannot mend, or ctx is done.
func (a *Agent) retry(ctx context.Context, each time.Duration, try func(context.Context) error) error {
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := a.once(ctx, each, try)
		if last := a.conn.LastError(); err != nil && a.conn.IsClosed() && shutOut(last) {
			return fmt.Errorf("%s is no longer let in, as when its token is revoked: %w", a.name, last)
		}
		if err == nil || permanent(err) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
	}
}

// once gives up as soon as the connection is lost, since the answer is lost with it.
func (a *Agent) once(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(a.link.current(), cancel)()
	return try(ctx)
}

func permanent(err error) bool {
	if r, ok := errors.AsType[*statusError](err); ok {
		return r.Status < http.StatusInternalServerError && r.Status != http.StatusTooManyRequests
	}
	return errors.Is(err, nats.ErrConnectionClosed) || errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, nats.ErrBadSubject) ||
		errors.Is(err, nats.ErrPermissionViolation)
}

// denied reports whether an error says that the agent is not let in, as when it is revoked.
func denied(err error) bool {
	if r, ok := errors.AsType[*statusError](err); ok {
		return r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden
	}
	return shutOut(err)
}

// shutOut reports whether an error is the server's refusal of a credential. After two in a row, the connection closes.
func shutOut(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthRevoked) || errors.Is(err, nats.ErrAuthExpired)
}
