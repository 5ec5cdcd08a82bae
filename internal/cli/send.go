package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/text/screen"
)

// withAgent adds --agent.
func withAgent(cmd *cobra.Command, usage string) *string {
	return cmd.Flags().String("agent", os.Getenv("KEEPWORD_AGENT"), usage+" (KEEPWORD_AGENT)")
}

// checkFlag fails unless a flag's value is a name.
func checkFlag(flag, name string) error {
	if err := events.CheckName(name); err != nil {
		return fmt.Errorf("--%s %w", flag, err)
	}
	return nil
}

// sent is what send prints.
type sent struct {
	ID   string      `json:"id"`
	Word events.Word `json:"word"`
	events.Ref
	events.Receipt
	Outcome *events.Resolution `json:"outcome,omitzero"`
}

func sendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "send WORD [CONTENT...]", Short: "Say one word as an agent, and see what came of it", Args: arguments(1, -1),
		Long: "Say one word as an agent, and see what came of it. The content - is standard input.\n\n" +
			"--wait shows progress on standard error, and each question that is put to you with the command that answers it.\n\n" +
			"Exit status 1: the message caused a finding, or with --wait the request was not kept.",
		Example: "  keepword send command Repair the gate --agent planner --to welder --re job-1 --timeout 5m\n" +
			"  keepword send done It swings again --agent welder --re job-1\n" +
			"  keepword send query How wide is it --agent planner --to role:surveyor --wait",
	}
	for _, word := range events.Words() {
		cmd.ValidArgs = append(cmd.ValidArgs, strings.ToLower(string(word)))
	}
	cmd.Flags().SortFlags = false
	agent := withAgent(cmd, "who says it")
	draft := withDraft(cmd)
	wait := cmd.Flags().Bool("wait", false, "COMMAND, QUERY: wait for the outcome, through any hand-offs, and for a DONE's verdict")
	var patience events.Duration
	cmd.Flags().TextVar(&patience, "verdict-wait", patience, "COMMAND: how long --wait waits for a DONE's verdict; 0s is as long as its checks may take, and 10s more")
	return withAnswer(cmd, printSent, func(c api.Client, args []string) (result sent, _ error) {
		m, err := draft.message(args)
		if err = cmp.Or(err, checkFlag("agent", *agent)); err != nil {
			return result, err
		}
		if err := checkRulesFor(cmd.Context(), c, m); err != nil {
			return result, err
		}
		asker := api.Agent{Client: c, Name: *agent}
		s := sent{ID: m.ID, Word: m.Word, Ref: events.Ref{Channel: m.Channel, CorrelationID: m.CorrelationID}}
		w := &waiter{cmd: cmd, asker: asker, about: events.OutcomeRequest{Ref: s.Ref, MessageID: m.ID, VerdictWait: patience}}
		if *wait {
			if err := w.skipPast(cmd.Context()); err != nil {
				return result, err
			}
		}
		if s.Receipt, err = asker.Send(cmd.Context(), m); err == nil && *wait && s.Rejection == nil && (len(s.Findings) == 0 || s.Commitment != nil) {
			if s.Commitment != nil && s.Commitment.WaitingOn != "" {
				note(cmd, "%s", s.Commitment.WaitingOn)
			}
			if !s.Accepted {
				w.after = "" // It was sent before, so a question may be waiting already.
			}
			s.Outcome, err = w.wait(cmd.Context())
		}
		if err == nil && m.Word == events.WordDone && s.Commitment != nil && len(s.Findings) == 0 {
			noteIfPending(cmd, asker, s)
		}
		return s, cmp.Or(err, against(len(s.Findings) > 0 || s.Rejection != nil || s.Outcome != nil && !s.Outcome.Kept()))
	})
}

// noteIfPending keeps a DONE with no finding so far from being taken for one that passed.
func noteIfPending(cmd *cobra.Command, asker api.Agent, s sent) {
	if s.Unjudged {
		note(cmd, "it has no verdict yet, since the attestor does not answer")
	} else if o, _ := asker.Outcome(cmd.Context(), events.OutcomeRequest{Ref: s.Ref}); o.Judgement == events.JudgementPending {
		note(cmd, "it has no verdict yet, and may still prove false. %s", o.Why)
	}
}

// checkRulesFor fails if m needs later rules than those in force.
func checkRulesFor(ctx context.Context, c api.Client, m events.Message) error {
	flag := needsRules2(m)
	if flag == "" {
		return nil
	}
	rules, err := c.Rules(ctx)
	if err == nil && rules < events.Rules2 {
		err = fmt.Errorf("%s needs rules 2, and this system is on rules %s until the operator runs `keepword upgrade`", flag, rules)
	}
	return err
}

func printSent(p *screen.Printer, s sent) {
	findings := s.Findings
	switch {
	case s.Outcome != nil:
		p.Line("%s", standing(s.Outcome.Commitment))
		if reply := s.Outcome.Reply; reply != nil {
			p.Line("%s", saying(*reply))
			for line := range strings.Lines(reply.Content) {
				p.Line("  %s", strings.TrimRight(line, "\r\n"))
			}
		}
		for _, r := range s.Outcome.Checks {
			p.Line("%s", report.Check(r))
		}
		if o := s.Outcome; !o.Kept() && o.Commitment.State == events.StateFulfilled && !slices.ContainsFunc(o.Findings, func(f events.Finding) bool { return f.Text == o.Why }) {
			p.Line("Not kept. %s", o.Why)
		} else if o.Judgement == events.JudgementUnverified {
			p.Line("Not kept, since it is unverified.")
		}
		findings = slices.Concat(findings, s.Outcome.Findings)
	case s.Rejection != nil:
		p.Line("Rejected: %s", s.Rejection.Reason)
	case !s.Accepted:
		p.Line("Dropped, since the id %s has been used.", s.ID)
	case s.Commitment != nil:
		p.Line("Sent %s. %s", s.Word, standing(*s.Commitment))
	default:
		p.Line("Sent %s.", s.Word)
	}
	for _, f := range findings {
		p.Line("! %s: %s", f.ID, f.Text)
	}
}

func standing(c events.Commitment) string {
	return strings.TrimSpace(fmt.Sprintf("%s in %s, owed by %s to %s, is %s. %s", c.CorrelationID, c.Channel, report.Holder(c), c.Requester, c.State, c.WaitingOn))
}

// message returns what the arguments and flags say.
func (d *draft) message(args []string) (m events.Message, err error) {
	m = d.Message
	var ok bool
	if m.Word, ok = events.ParseWord(args[0]); !ok {
		return m, fmt.Errorf("%.64q is not a word; the words are %s", args[0], strings.Join(d.cmd.ValidArgs, ", "))
	}
	if err := d.checkFlags(m.Word); err != nil {
		return m, err
	}
	m.ID = cmp.Or(m.ID, rand.Text())
	switch {
	case m.Word == events.WordCommand || m.Word == events.WordQuery:
		m.CorrelationID = cmp.Or(m.CorrelationID, m.ID)
	case m.CorrelationID == "" && m.Word != events.WordEvent && m.Word != events.WordRefusal:
		return m, fmt.Errorf("%s needs --re, the correlation id of the request that it is about", m.Word)
	}
	if m.Content = strings.Join(args[1:], " "); m.Content == "-" {
		text, err := io.ReadAll(io.LimitReader(d.cmd.InOrStdin(), events.MaxSize+1))
		if err != nil {
			return m, err
		}
		m.Content = strings.TrimSuffix(string(text), "\n")
		if len(text) > events.MaxSize {
			return m, errors.New("a message is at most 256 KiB; store more with `keepword artefact put`")
		}
	}
	return m, d.addFields(&m)
}
