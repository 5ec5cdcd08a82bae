package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/check"
	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/front/api"
)

// verdictTime is how long a Stop waits for keepword's own verdict on what the settings expect.
const verdictTime = 5 * time.Second

// A Hook answers the calls of one agent's program.
type Hook struct {
	Client   api.Client
	Agent    string
	Channel  string // Empty for one to each session.
	Options  observed.Options
	StateDir string

	Checks []Check
	// SettingsPath is where the checks are from. They are not run for a folder that holds it.
	SettingsPath string
	// MaxReturns is how often one prompt's work is sent back.
	MaxReturns int
}

// A Check is one of the user's.
type Check struct {
	Name string
	events.RemoteCheck
	Target check.Check
}

// Serve answers one call. Whatever goes wrong, the agent may go on.
func (h Hook) Serve(ctx context.Context, input io.Reader) Answer {
	e, err := readEvent(input)
	if err != nil {
		return Warn(err)
	}
	var done *observed.Task
	err = h.update(ctx, e, func(s *session) {
		done = s.take(e)
		e.Folder = s.Folder
	})
	switch {
	case err != nil && e.Name == "Stop":
		return Warn(fmt.Errorf("this work is not recorded yet, and no check was run: %w", err))
	case err != nil && e.Name == "UserPromptSubmit":
		return Warn(fmt.Errorf("this request is not recorded yet: %w", err))
	case e.Name == "Stop" && len(e.Background) > 0 && len(h.Checks)+len(h.Options.Expect) > 0:
		return Warn(errors.New("no check is run while work goes on in the background"))
	case done == nil || err != nil:
		return Answer{}
	}
	return h.judge(ctx, e, done)
}

// Warn returns the answer that tells the user of an error, and lets the agent go on.
func Warn(err error) Answer { return Answer{Warning: "keepword: " + err.Error()} }

// A verdict is what the checks made of a DONE.
type verdict struct {
	passed, failed []string // The names of the user's checks.
	evidence       []string
	unknown        []string // Why a check says nothing.
}

func (h Hook) judge(ctx context.Context, e event, done *observed.Task) (answer Answer) {
	v := h.runChecks(ctx, e, done)
	if why := h.falseOnRecord(ctx, done); why != "" {
		v.evidence = append(v.evidence, why)
	}
	evidence := strings.Join(v.evidence, "\n\n")
	err := h.update(ctx, e, func(s *session) {
		switch {
		case len(v.failed) > 0:
			s.say(done.Review(s.now, events.Challenge, evidence))
		case len(v.passed) > 0 && len(v.unknown) == 0 && evidence == "":
			s.say(done.Review(s.now, events.Endorse, "It passed "+strings.Join(v.passed, ", ")+"."))
		}
		switch {
		case evidence == "":
		case s.Returns >= h.MaxReturns:
			v.unknown = append(v.unknown, fmt.Sprintf("the work is not done, and is not sent back again (--max-returns is %d). %s", h.MaxReturns, evidence))
		default:
			s.Returns++
			answer.Decision = "block"
			answer.Reason = evidence + "\n\nSo the work is not done. Put that right without weakening the check. " +
				`If you cannot, begin your answer with "FAILURE:" and say why, and you will not be sent back.`
			s.open(e, answer.Reason)
		}
	})
	if err != nil {
		return Warn(fmt.Errorf("the checks' result is not recorded yet: %w. %s", err, evidence))
	}
	if len(v.unknown) > 0 {
		answer.Warning = Warn(errors.New(strings.Join(v.unknown, "; "))).Warning
	}
	return answer
}

func (h Hook) runChecks(ctx context.Context, e event, done *observed.Task) (v verdict) {
	if err := h.checkFolder(e.Folder); err != nil && len(h.Checks) > 0 {
		return verdict{unknown: []string{"no check was run, since " + err.Error()}}
	}
	reply := done.Done(time.Time{}, e.answer())
	q := check.Question{
		Ref: events.Ref{Channel: reply.Channel, CorrelationID: reply.CorrelationID}, Requester: observed.User, Agent: reply.Sender,
		Request: check.DataOf(events.Message{}), Reply: check.DataOf(events.Message{Content: e.answer()}),
	}
	for _, c := range h.Checks {
		if !events.Matches(cmp.Or(c.Agent, "*"), q.Agent) || !events.Matches(cmp.Or(c.Channel, "*"), q.Channel) {
			continue
		}
		if command, ok := c.Target.(check.Command); ok {
			c.Target = check.Command{Line: command.Line, Dir: e.Folder}
		}
		switch a, err := check.Ask(ctx, c.Target, q, c.Timeout); {
		case err != nil:
			v.unknown = append(v.unknown, fmt.Sprintf("the check %q could not be asked: %v", c.Name, err))
		case a.Outcome == events.Passed:
			v.passed = append(v.passed, c.Name)
		case a.Outcome == events.Failed:
			v.failed = append(v.failed, c.Name)
			v.evidence = append(v.evidence, strings.TrimSpace(fmt.Sprintf("The check %q failed.\n%s", c.Name, a.Output)))
		default:
			v.unknown = append(v.unknown, fmt.Sprintf("the work is unchecked, since the check %q %s", c.Name, a.Why))
		}
	}
	return v
}

// checkFolder fails unless checks may be run in the agent's folder.
func (h Hook) checkFolder(folder string) error {
	if !filepath.IsAbs(folder) {
		return errors.New("the hook's input does not say which folder the agent works in")
	}
	target, err := filepath.EvalSymlinks(h.SettingsPath)
	if err != nil {
		return err
	}
	resolved, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return err
	}
	for _, paths := range [][2]string{{folder, h.SettingsPath}, {resolved, target}} {
		if within, err := filepath.Rel(paths[0], paths[1]); err == nil && filepath.IsLocal(within) {
			return fmt.Errorf("%s is in the folder that the agent works in, where it could rewrite them", h.SettingsPath)
		}
	}
	return nil
}

// falseOnRecord returns what keepword itself finds against a DONE, such as a tool that was expected and failed.
func (h Hook) falseOnRecord(ctx context.Context, done *observed.Task) string {
	request := done.Command(time.Time{}, "")
	if request.Expect.IsZero() {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, verdictTime)
	defer cancel()
	// With no verdict in time, there is nothing to send back.
	outcome, _ := api.Agent{Client: h.Client, Name: observed.User}.Outcome(ctx, events.OutcomeRequest{
		Ref: events.Ref{Channel: request.Channel, CorrelationID: request.CorrelationID}, Wait: events.Duration(verdictTime),
	})
	for _, f := range outcome.Findings {
		if f.Kind == events.FindingFalseDone {
			return strings.TrimSpace(f.Text + " " + f.Detail)
		}
	}
	return ""
}
