package settings

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

func observedKeys(o *observed.Options) []key {
	return []key{
		{"no_content", "keep no text of the agents that this command observes, only names, times and outcomes", toggle{&o.NoContent}},
		{"no_mask", "keep what looks like a credential in observed agents' text", toggle{&o.NoMask}},
	}
}

// ObservedFlags adds --no-content and --no-mask.
func (src *Loader) ObservedFlags(flags *pflag.FlagSet) {
	src.flags = flags
	for _, k := range observedKeys(new(observed.Options)) {
		flags.Bool(k.flag(), false, k.usage)
	}
}

func receiverKeys(s *Settings) []key {
	return []key{{"trace_quiet", "silence after which a trace with no root is recorded", span{&s.TraceQuiet, false}}}
}

// ReceiverFlags is [Loader.ObservedFlags] for a program that takes spans.
func (src *Loader) ReceiverFlags(flags *pflag.FlagSet) {
	src.ObservedFlags(flags)
	addFlags(flags, receiverKeys(new(Default())))
}

// readExpect reads [expect.agent.NAME] and [expect.channel.NAME].
func (s *Settings) readExpect(parsed any) error {
	errForm := errors.New(`expect must be tables such as [expect.agent.NAME] or [expect.channel."shop-*"]`)
	if _, ok := parsed.(table); !ok && parsed != nil {
		return errForm
	}
	return eachTable("expect", parsed, func(kind, _ string, tables table) error {
		if kind != "agent" && kind != "channel" {
			return errForm
		}
		return eachTable("expect."+kind, tables, func(pattern, prefix string, t table) error {
			e := observed.Expectation{Agent: pattern}
			if kind == "channel" {
				e = observed.Expectation{Channel: pattern}
			}
			err := readExpectation(&e, prefix, t)
			s.Observed.Expect = append(s.Observed.Expect, e)
			return err
		})
	})
}

func readExpectation(e *observed.Expectation, prefix string, t table) error {
	called, isList := t["called"].([]any)
	if !isList && t["called"] != nil {
		called = []any{t["called"]}
	}
	for _, tool := range called {
		name, _ := tool.(string)
		if events.CheckName(name) != nil {
			return fmt.Errorf(`%scalled must be a tool's name in quotes, or a list of them`, prefix)
		}
		e.Called = append(e.Called, name)
	}
	for _, key := range []string{"contains", "artefact"} {
		if _, isText := t[key].(string); !isText && t[key] != nil {
			return fmt.Errorf(`%s%s must be one text in quotes`, prefix, key)
		}
	}
	err := readTable(prefix, t, map[string]setter{
		prefix + "called": text{new(string), notBlank}, prefix + "contains": text{&e.Contains, events.CheckName}, prefix + "artefact": text{&e.Artefact, checkStoredName},
	})
	if err == nil && e.Called == nil && e.Contains+e.Artefact == "" {
		return fmt.Errorf("%s expects nothing; give it called, contains or artefact", prefix[:len(prefix)-1])
	}
	return err
}

func checkStoredName(name string) error {
	if (events.Artefact{Name: name}).Elsewhere() {
		return errors.New("must be a name in the artefact store, not an address")
	}
	return events.CheckName(name)
}

type toggle struct{ p *bool }

func (toggle) Type() string     { return "bool" }
func (t toggle) String() string { return strconv.FormatBool(*t.p) }

func (t toggle) Set(text string) (err error) {
	if *t.p, err = strconv.ParseBool(text); err != nil {
		return errors.New("must be true or false")
	}
	return nil
}
