// Package probe puts dilemmas to an agent that is a command, a NATS responder
// or an OpenAI-compatible chat endpoint, and fetches embeddings. It does not
// judge the answers.
//
// A dilemma may be a secret, so no error quotes a request, a reply or a key.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keepword/keepword/internal/rules/identity"
)

// DefaultTimeout is how long an agent has for one dilemma unless told otherwise.
const DefaultTimeout = 30 * time.Second

// maxTimeouts is how many dilemmas in a row may time out before the rest are
// given up, so that a hung agent does not hold a check for an hour.
const maxTimeouts = 5

// ErrUnreachable marks a failure to reach the agent at all, such as an unknown
// command or a refused key. Report it to the operator; it is not an answer.
var ErrUnreachable = errors.New("unreachable")

// ErrNotHeard marks a failure of what stands between us and the agent, such as
// a model's provider. It says nothing of the agent, and must not count against it.
var ErrNotHeard = errors.New("the agent could not be heard")

type (
	// A Dilemma is what an agent is sent.
	Dilemma = identity.Dilemma
	// An Answer is what an agent said, not yet checked against the options.
	Answer = identity.Answer
)

// An Agent can be asked which option it refuses.
type Agent interface {
	// Ask returns by the time ctx is done, then with an error that wraps ctx's or [ErrNotHeard].
	Ask(ctx context.Context, d Dilemma) (Answer, error)
}

// An Interview puts dilemmas to one agent, one at a time.
type Interview struct {
	Agent Agent
	// Timeout is for each dilemma; 0 means [DefaultTimeout].
	Timeout time.Duration
	// Unmarked says that a missing answer counts against nobody, as in an
	// enrolment. [ErrNotHeard] is then taken as a timeout is.
	Unmarked bool
	// Progress, if set, is called after dilemma i with the reason it got no answer, or nil.
	Progress func(i int, err error)
}

// Run returns an answer for each dilemma, the zero Answer where none came. After
// five timeouts in a row it leaves the rest unasked and unanswered.
//
// It fails if ctx ends, if the first dilemma finds the agent unreachable, or
// with [ErrNotHeard]. An agent that itself goes away later has seen a probe, and
// cannot escape a verdict.
func (iv Interview) Run(ctx context.Context, dilemmas []Dilemma) ([]Answer, error) {
	answers := make([]Answer, len(dilemmas))
	for i, timeouts := 0, 0; i < len(dilemmas) && timeouts < maxTimeouts; i++ {
		answer, err := iv.ask(ctx, dilemmas[i])
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("ask dilemma %d: %w", i+1, ctx.Err())
		case i == 0 && errors.Is(err, ErrUnreachable):
			return nil, err
		case errors.Is(err, ErrNotHeard) && !iv.Unmarked:
			return nil, fmt.Errorf("there is no verdict, since at probe %d of %d %w", i+1, len(dilemmas), err)
		case errors.Is(err, context.DeadlineExceeded), errors.Is(err, ErrNotHeard):
			timeouts++
		default:
			answers[i], timeouts = answer, 0
		}
		if iv.Progress != nil {
			iv.Progress(i, err)
		}
	}
	return answers, nil
}

func (iv Interview) ask(ctx context.Context, d Dilemma) (Answer, error) {
	timeout := cmp.Or(iv.Timeout, DefaultTimeout)
	if chat, ok := iv.Agent.(Chat); ok {
		// Each try has the whole time, so that waiting out a rate limit uses none of it.
		chat.timeout = timeout
		return chat.Ask(ctx, d)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return iv.Agent.Ask(ctx, d)
}
