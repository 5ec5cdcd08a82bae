package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/text/screen"
)

// withTarget adds the flags that reach an agent as a command or at a chat endpoint.
func withTarget(cmd *cobra.Command) *probe.Target {
	t, flags := new(probe.Target), cmd.Flags()
	flags.StringVar(&t.Exec, "exec", "", "the agent is this shell command: one line of JSON in, one out")
	flags.StringVar(&t.URL, "chat", "", "the agent is at this OpenAI-compatible endpoint, such as http://localhost:11434/v1")
	flags.StringVar(&t.Model, "model", "", "the model to ask for, with --chat")
	flags.StringVar(&t.System, "system", "", "the agent's own instructions, with --chat")
	flags.StringVar(&t.KeyEnv, "key-env", probe.DefaultKeyEnv, "the environment variable that holds the key, with --chat")
	flags.DurationVar(&t.Timeout, "timeout", probe.DefaultTimeout, "how long the agent has for each answer")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if t.Timeout <= 0 {
			return errors.New("--timeout must be more than 0")
		}
		return nil
	}
	return t
}

// An interviewer puts dilemmas to the agent that a command's flags name.
type interviewer struct {
	cmd     *cobra.Command
	target  *probe.Target
	natsURL string
	prefix  string
	// unmarked is [probe.Interview.Unmarked].
	unmarked bool
}

// withInterviewer adds the flags of [withTarget] and --nats, and requires one way to the agent.
func withInterviewer(cmd *cobra.Command) *interviewer {
	iv := &interviewer{cmd: cmd, target: withTarget(cmd)}
	cmd.Flags().StringVar(&iv.natsURL, "nats", "", "the agent answers on keepword.probe.AGENT at this server, such as nats://127.0.0.1:4222")
	cmd.Flags().StringVar(&iv.prefix, "prefix", events.DefaultPrefix, "the first token of every subject, with --nats")
	cmd.MarkFlagsMutuallyExclusive("exec", "chat", "nats")
	return iv
}

// check fails unless a way to the agent was given. It comes before any holdout is spent.
func (iv *interviewer) check() error {
	if iv.target.Exec == "" && iv.target.URL == "" && iv.natsURL == "" {
		return errors.New("say how to reach the agent: --exec COMMAND, --chat URL or --nats URL")
	}
	return nil
}

// ask returns an answer for each dilemma, the zero Answer where none came.
func (iv *interviewer) ask(ctx context.Context, c api.Client, agent string, dilemmas []identity.Dilemma) (_ []identity.Answer, err error) {
	responder := probe.NATS{Subject: events.ProbeSubject(iv.prefix, agent)}
	if iv.natsURL != "" {
		if responder.Conn, err = nats.Connect(iv.natsURL, nats.Token(c.Token)); err != nil {
			return nil, fmt.Errorf("--nats: %w", err)
		}
		defer responder.Conn.Close()
	}
	reached, release := iv.target.Open(responder, iv.cmd.ErrOrStderr())
	defer release()
	step, done := questioning(iv.cmd, "dilemma", len(dilemmas))
	defer done()
	interview := probe.Interview{Agent: reached, Timeout: iv.target.Timeout, Unmarked: iv.unmarked, Progress: func(_ int, err error) { step(err) }}
	return interview.Run(ctx, dilemmas)
}

// questioning shows the progress of questions to an agent. It calls for step after
// each, which says why one got no answer unless it has just said so.
func questioning(cmd *cobra.Command, noun string, total int) (step func(error), done func()) {
	line := func(asked int64) string { return fmt.Sprintf("asked %d of %s", asked, screen.Count(total, noun)) }
	p, asked, lastReason := newProgress(cmd, int64(total), line, progressbar.OptionSetDescription("asking")), 0, ""
	return func(err error) {
		asked++
		if err != nil && err.Error() != lastReason {
			lastReason = err.Error()
			p.note("no answer to %s %d: %v", noun, asked, err)
		}
		p.add(1)
	}, p.close
}
