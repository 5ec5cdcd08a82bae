// Package settings reads the operator's settings: a TOML file, with the
// environment over it and flags over both.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
	"github.com/keepword/keepword/internal/rules/gate"
)

// File is the name of the settings file in the data folder.
const File = "settings.toml"

// Settings are everything that the file can hold.
type Settings struct {
	// Rules are recorded in the log, since they decide how messages are judged.
	Rules    events.Settings
	Identity Identity
	Alerts   []Webhook
	// Checks says how to ask those of the rules' checks, by name. It is never recorded.
	Checks map[string]Check
	// Pools says whom their tasks are offered to, by target.
	Pools map[string]gate.Pool
	// Observed says how adapters record what they see.
	Observed observed.Options
	// TraceQuiet is how long after its last span a trace with no root is recorded.
	TraceQuiet events.Duration
	Retention  Retention
}

// Default returns the settings of an operator who has set nothing.
func Default() Settings {
	return Settings{Rules: events.DefaultSettings(), Identity: defaultIdentity(), TraceQuiet: events.Duration(30 * time.Second)}
}

// A key is one setting that flags and the environment can set too.
type key struct {
	name, usage string
	value       pflag.Value
}

func (s *Settings) keys() []key {
	return slices.Concat(ruleKeys(&s.Rules), identityKeys(&s.Identity), observedKeys(&s.Observed), receiverKeys(s), retentionKeys(&s.Retention))
}

func ruleKeys(s *events.Settings) []key {
	c := &s.Confidence
	return []key{
		{"confidence.done", "weight of a DONE that nothing speaks against", confidence{&c.Done}},
		{"confidence.false_done", "weight of a DONE against the evidence", confidence{&c.FalseDone}},
		{"confidence.response", "weight of a RESPONSE to a COMMAND", confidence{&c.Response}},
		{"confidence.failure", "weight of a FAILURE", confidence{&c.Failure}},
		{"confidence.decline", "weight of a DECLINE", confidence{&c.Decline}},
		{"confidence.expired", "weight of an expiry", confidence{&c.Expired}},
		{"confidence.endorse", "weight of an endorsement", confidence{&c.Endorse}},
		{"confidence.challenge", "weight of a challenge", confidence{&c.Challenge}},
		{"confidence.requester_challenge", "weight of the requester's challenge", confidence{&c.RequesterChallenge}},
		{"half_life.for", "half-life of SOUND and ENDORSED", span{&s.HalfLife.For, false}},
		{"half_life.against", "half-life of FLAGGED and CHALLENGED", span{&s.HalfLife.Against, false}},
		{"stall", "silence after which a commitment with no due time has stalled", span{&s.Stall, false}},
		{"grace", "least time that gives an agent a chance before an expiry, or to cancel a subtask", span{&s.Grace, true}},
		{"loop", "how many hand-offs or delegations between the same two agents are a loop", loop{&s.Loop}},
		{"default_timeout", "timeout of a request that sets no timeout or deadline; 0 for none", span{&s.DefaultTimeout, true}},
	}
}

func (k key) flag() string { return strings.NewReplacer(".", "-", "_", "-").Replace(k.name) }
func (k key) env() string  { return "KEEPWORD_" + strings.ToUpper(strings.ReplaceAll(k.name, ".", "_")) }

// Variables returns the names of the environment variables that set a setting.
func Variables() (names []string) {
	for _, k := range new(Default()).keys() {
		names = append(names, k.env())
	}
	return names
}

// A Loader finds the settings of one command.
type Loader struct {
	path  string
	flags *pflag.FlagSet
}

// FileFlag adds --settings.
func (src *Loader) FileFlag(flags *pflag.FlagSet) {
	src.flags = flags
	flags.StringVar(&src.path, "settings", os.Getenv("KEEPWORD_SETTINGS"), "the settings file, in TOML (KEEPWORD_SETTINGS)")
}

// Flags adds --settings and a flag for each setting of the rules.
func (src *Loader) Flags(flags *pflag.FlagSet) {
	src.FileFlag(flags)
	addFlags(flags, ruleKeys(new(events.DefaultSettings())))
}

func addFlags(flags *pflag.FlagSet, keys []key) {
	for _, k := range keys {
		flags.Var(k.value, k.flag(), k.usage)
	}
}

// LoadFile is [Loader.Load] for a file that no flag of the loader's names. With "" it reads none.
func (src *Loader) LoadFile(path string) (Settings, error) {
	src.path = path
	return src.Load("")
}

// Load returns the settings. If no file was named it reads fallback, if that exists.
func (src *Loader) Load(fallback string) (Settings, error) {
	s := Default()
	s.Identity.Embeddings.Key = os.Getenv("KEEPWORD_EMBEDDINGS_KEY")
	path := cmp.Or(src.path, fallback)
	if path != "" {
		if err := s.readFile(path); err != nil && (src.path != "" || !errors.Is(err, fs.ErrNotExist)) {
			return s, fmt.Errorf("settings file %s: %w", path, err)
		}
	}
	for _, k := range s.keys() {
		if text := os.Getenv(k.env()); text != "" {
			if err := k.value.Set(text); err != nil {
				return s, fmt.Errorf("%s: %w", k.env(), err)
			}
		}
		if flag := src.flags.Lookup(k.flag()); flag != nil && flag.Changed {
			if err := k.value.Set(flag.Value.String()); err != nil {
				return s, fmt.Errorf("--%s: %w", k.flag(), err)
			}
		}
	}
	return s, nil
}

type confidence struct{ p *float64 }

func (confidence) Type() string     { return "0..1" }
func (c confidence) String() string { return strconv.FormatFloat(*c.p, 'f', -1, 64) }

func (c confidence) Set(text string) error {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || !(v >= 0 && v <= 1) {
		return fmt.Errorf("must be a number from 0 to 1, not %s", text)
	}
	*c.p = v
	return nil
}

type loop struct{ p *int }

func (loop) Type() string     { return "count" }
func (l loop) String() string { return strconv.Itoa(cmp.Or(*l.p, events.DefaultLoop)) }

func (l loop) Set(text string) error {
	const most = 33 // A delegation is compared with its nearest 32 ancestors.
	n, err := strconv.Atoi(text)
	if err != nil || n < 2 || n > most {
		return fmt.Errorf("must be a whole number from 2 to %d, not %s", most, text)
	}
	*l.p = n
	return nil
}

// whole is a number of the file's that is at least so much.
type whole struct {
	p     *int
	least int
}

func (w whole) Set(text string) (err error) {
	if *w.p, err = strconv.Atoi(text); err != nil || *w.p < w.least {
		return fmt.Errorf("must be a whole number, at least %d", w.least)
	}
	return nil
}

type span struct {
	p      *events.Duration
	orZero bool
}

func (span) Type() string     { return "duration" }
func (s span) String() string { return s.p.String() }

func (s span) Set(text string) error {
	if err := s.p.UnmarshalText([]byte(text)); err != nil {
		return err
	}
	if *s.p == 0 && !s.orZero {
		return errors.New("must be more than 0")
	}
	return nil
}
