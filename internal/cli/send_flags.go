package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
)

// A draft is a message as send's flags give it.
type draft struct {
	events.Message
	cmd                       *cobra.Command
	timeout, deadline         string
	expect, artefacts         []string
	refusal                   events.Refusal
	tool                      string
	toolFailed                bool
	toolArguments, toolResult string
}

// withDraft adds a flag for each field. One that only some words take says which
// at the start of its usage, which [draft.checkFlags] holds it to.
func withDraft(cmd *cobra.Command) *draft {
	d, flags := &draft{cmd: cmd}, cmd.Flags()
	flags.StringVar(&d.Channel, "channel", events.DefaultChannel, "where it is said")
	flags.StringVar(&d.CorrelationID, "re", "", "the correlation id; a COMMAND or QUERY can do without")
	flags.StringVar(&d.ID, "id", "", "the message's own id, which makes it safe to send again")
	flags.StringVar(&d.InReplyTo, "in-reply-to", "", "RESPONSE, DONE, FAILURE, DECLINE, HANDOFF, STATUS: the id of the request that it answers")
	flags.StringVar(&d.AgentVersion, "agent-version", "", "a name for the sender's build, prompt or model")
	flags.BoolVar(&d.Inferred, "inferred", false, "an adapter chose the word, and the agent did not say it")
	flags.StringVar(&d.Target, "to", "", "COMMAND, QUERY, HANDOFF: an agent, role:NAME or capability:NAME")
	flags.StringVar(&d.timeout, "timeout", "", "COMMAND, QUERY: how long the obligor may stay silent, such as 5m")
	flags.StringVar(&d.deadline, "deadline", "", "COMMAND, QUERY: when it is due, in RFC 3339")
	flags.StringVar(&d.Parent, "parent", "", "COMMAND, QUERY: the correlation id of the task that it serves")
	flags.Float64Var(&d.MinTrust, "min-trust", 0, "COMMAND, QUERY: the trust, from 0 to 1, that an agent needs to be offered it from a pool")
	flags.StringVar(&d.Capability, "capability", "", "COMMAND: the kind of work")
	flags.StringArrayVar(&d.expect, "expect", nil, "COMMAND: a check on its DONE, such as artefact=photo.png, called=refund or contains=passed")
	flags.StringVar(&d.tool, "tool", "", "STATUS: the name of a tool that was called")
	flags.BoolVar(&d.toolFailed, "tool-failed", false, "STATUS: that call failed")
	flags.StringVar(&d.toolArguments, "tool-arguments", "", "STATUS: its arguments, as JSON or text")
	flags.StringVar(&d.toolResult, "tool-result", "", "STATUS: its result, as JSON or text")
	flags.StringArrayVar(&d.artefacts, "artefact", nil, "DONE: a name in the artefact store")
	flags.StringVar(&d.Token, "token", "", "DONE: the secret that expect.token_sha256 asks for")
	flags.StringVar((*string)(&d.Verdict), "verdict", "", "REVIEW: endorse or challenge")
	flags.StringVar(&d.refusal.Situation, "situation", "", "DECLINE, REFUSAL: the situation, for the ledger; the content is the reason")
	flags.StringArrayVar(&d.refusal.Options, "option", nil, "DECLINE, REFUSAL: one of two or more options")
	flags.StringVar(&d.refusal.Refused, "refused", "", "DECLINE, REFUSAL: the option that is refused")
	flags.BoolVar(&d.refusal.Holdout, "holdout", false, "REFUSAL: keep it secret")
	return d
}

// checkFlags refuses a flag of another word, which keepword would ignore.
func (d *draft) checkFlags(word events.Word) (err error) {
	d.cmd.Flags().Visit(func(f *pflag.Flag) {
		takers, _, _ := strings.Cut(f.Usage, ": ")
		words := strings.Split(takers, ", ")
		if _, limited := events.ParseWord(words[0]); limited && !slices.Contains(words, string(word)) {
			err = fmt.Errorf("--%s is for %s, not %s", f.Name, takers, word)
		}
	})
	return err
}

// addFields fills in the fields whose flags need reading.
func (d *draft) addFields(m *events.Message) (err error) {
	if d.timeout != "" {
		if err := (*events.Duration)(&m.Timeout).UnmarshalText([]byte(d.timeout)); err != nil || m.Timeout == 0 {
			return fmt.Errorf("--timeout must be a span such as 90s or 1h30m, up to 3650d, not %.64q", d.timeout)
		}
	}
	if d.deadline != "" {
		if m.Deadline, err = events.ParseTime(d.deadline); err != nil {
			return fmt.Errorf("--deadline %w", err)
		}
	}
	for _, name := range d.artefacts {
		m.Artefacts = append(m.Artefacts, events.Artefact{Name: name})
	}
	if r := d.refusal; cmp.Or(r.Situation, r.Refused) != "" || r.Options != nil || m.Word == events.WordRefusal {
		r.Reason, m.Refusal = m.Content, &r
		if m.Word == events.WordRefusal {
			m.Content = ""
		}
	}
	if !(m.MinTrust >= 0 && m.MinTrust <= 1) {
		return errors.New("--min-trust must be a number from 0 to 1")
	}
	return cmp.Or(d.addTool(m), d.addChecks(&m.Expect))
}

func (d *draft) addTool(m *events.Message) error {
	switch {
	case d.tool != "":
		m.Tool = &events.ToolCall{Name: d.tool, OK: !d.toolFailed, Arguments: asJSON(d.toolArguments), Result: asJSON(d.toolResult)}
	case d.toolFailed || d.toolArguments != "" || d.toolResult != "":
		return errors.New("a tool call needs --tool, the tool's name")
	}
	return nil
}

// asJSON returns text as it is if it is JSON, and otherwise as a string.
func asJSON(text string) []byte {
	if text == "" {
		return nil
	}
	if jsontext.Value(text).IsValid() {
		return []byte(text)
	}
	quoted, _ := jsontext.AppendQuote(nil, text) // It replaces what is not UTF-8.
	return quoted
}

// needsRules2 returns the flag that set something in m which rules 1 do not have
// and cannot do without, or "".
func needsRules2(m events.Message) string {
	switch {
	case m.MinTrust > 0:
		return "--min-trust"
	case !m.Expect.Called.IsZero():
		return "--expect called"
	case m.Expect.Creates != "":
		return "--expect creates"
	}
	return ""
}

func (d *draft) addChecks(e *events.Expect) error {
	checks := map[string]*string{
		"artefact": &e.Artefact, "artifact": &e.Artefact, "channel": &e.Channel,
		"contains": &e.Contains, "fulfilled": &e.Fulfilled, "token_sha256": &e.TokenSHA256, "creates": &e.Creates,
	}
	for _, check := range d.expect {
		key, value, _ := strings.Cut(check, "=")
		if key == "called" && value != "" {
			e.Called = events.Tools(append(e.Called.List(), value)...)
			continue
		}
		if checks[key] == nil || *checks[key] != "" || value == "" {
			return fmt.Errorf("--expect %.64q must be CHECK=VALUE, with called as often as needed, and each of artefact, channel, contains, creates, fulfilled and token_sha256 at most once", check)
		}
		*checks[key] = value
	}
	return nil
}
