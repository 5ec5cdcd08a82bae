// Package check puts a DONE to one of the operator's checks: a command, a URL, or a
// responder on NATS. Only a check that says no counts against the agent. One that is
// broken, slow or out of reach has given no answer.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/text/mask"
)

const (
	// maxRead is how much of a check's output is held while it is masked, and maxKept
	// how much of its end is then kept.
	maxRead = 64 << 10
	maxKept = 4 << 10
	// retryPause is the wait for a check that may be restarting.
	retryPause = 200 * time.Millisecond
)

// A Question is what a check is sent.
type Question struct {
	events.Ref
	Commitment uint64         `json:"commitment"`
	Capability string         `json:"capability"`
	Requester  string         `json:"requester"`
	Agent      string         `json:"agent"`
	Request    jsontext.Value `json:"request"` // The data of the COMMAND and of the DONE.
	Reply      jsontext.Value `json:"reply"`
}

// DataOf gives a check one shape to read, however the agent sent it.
func DataOf(m events.Message) jsontext.Value {
	data := jsontext.Value(m.Data())
	if data.Kind() != '{' {
		data, _ = json.Marshal(map[string]string{"content": m.Content}, jsontext.AllowInvalidUTF8(true))
	}
	return data
}

// An Answer is how a check came out.
type Answer struct {
	Outcome events.CheckOutcome `json:"outcome"`
	// Why says, in keepword's words, why there was no answer. It names no command and no URL.
	Why    string `json:"why,omitzero"`
	Output string `json:"output,omitzero"` // The end of what the check said, masked.
}

// A Check answers a question in JSON before ctx is done. Its error says only that
// keepword could not ask, and should try again.
type Check interface {
	ask(ctx context.Context, question []byte) (Answer, error)
}

// Ask puts a question to a check, for at most so long.
func Ask(ctx context.Context, c Check, q Question, timeout events.Duration) (Answer, error) {
	question, err := json.Marshal(q, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Answer{}, err
	}
	asking, cancel := context.WithTimeout(ctx, time.Duration(timeout))
	defer cancel()
	a, err := c.ask(asking, append(question, '\n'))
	if errors.Is(err, context.DeadlineExceeded) {
		a.Outcome, a.Why, err = events.Unanswered, fmt.Sprintf("did not answer within %v%s", timeout, a.Why), nil
	}
	a.Output = strings.TrimSpace(mask.Text(a.Output, mask.InEnvironment(os.Environ())...))
	if len(a.Output) > maxKept {
		a.Output = "…" + a.Output[len(a.Output)-maxKept:]
	}
	a.Output = strings.ToValidUTF8(a.Output, "")
	return a, cmp.Or(ctx.Err(), err) // Our stopping is not the check's failure to answer.
}

// readAnswer reads what a URL or a responder sends back.
func readAnswer(body []byte) Answer {
	var got struct {
		OK       *bool          `json:"ok"`
		Evidence jsontext.Value `json:"evidence"`
	}
	if json.Unmarshal(body, &got, jsontext.AllowInvalidUTF8(true)) != nil || got.OK == nil {
		return Answer{Outcome: events.Unanswered, Why: `did not answer with {"ok": true} or {"ok": false}`}
	}
	a := Answer{Outcome: events.Failed}
	if *got.OK {
		a.Outcome = events.Passed
	}
	if json.Unmarshal(got.Evidence, &a.Output, jsontext.AllowInvalidUTF8(true)) != nil {
		a.Output = string(got.Evidence)
	}
	return a
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
