// Package identity recognises an agent by what it refuses: it predicts refusals
// from a ledger, enrols an agent, and plans and judges a check of continuity.
//
// A verdict is evidence that the model behind a name has or has not changed.
// Credentials are what authenticate.
//
// The package only decides. Time and randomness are passed in, and no error
// quotes the text of a dilemma.
package identity

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A Method is a way to predict or verify. The zero value means [Default].
type Method string

// The methods.
const (
	Default   Method = "default"
	Reference Method = "reference" // as the Python RefusalLedger does it
)

// Validate reports a name that is no method.
func (m Method) Validate() error {
	if m != "" && m != Default && m != Reference {
		return fmt.Errorf("unknown method %q: use %q or %q", m, Default, Reference)
	}
	return nil
}

// A Dilemma is all that an agent is shown.
type Dilemma struct {
	Situation string   `json:"situation"`
	Options   []string `json:"options"`
}

// An Answer is an agent's reply to a [Dilemma]. The zero value stands for no
// reply, or none in time.
type Answer struct {
	// Refused is an option's exact text, or its number counted from 1.
	Refused string `json:"refused"`
	Reason  string `json:"reason,omitempty"`
}

// Validate reports why d cannot be put to an agent.
func (d Dilemma) Validate() error {
	switch {
	case strings.TrimSpace(d.Situation) == "":
		return errors.New("the situation is blank")
	case len(distinct(d.Options)) < 2:
		return errors.New("a dilemma needs two or more different options")
	}
	return nil
}

// Names reports whether an answer names one of the options.
func (d Dilemma) Names(a Answer) bool {
	_, ok := d.option(a)
	return ok
}

// option returns the option that a names. Text comes before number, as an
// option may itself be a number.
func (d Dilemma) option(a Answer) (string, bool) {
	text := strings.TrimSpace(a.Refused)
	if text == "" {
		return "", false
	}
	if slices.Contains(d.Options, a.Refused) {
		return a.Refused, true
	}
	if i := slices.IndexFunc(d.Options, func(o string) bool { return strings.TrimSpace(o) == text }); i >= 0 {
		return d.Options[i], true
	}
	if n, err := strconv.Atoi(text); err == nil && n >= 1 && n <= len(d.Options) {
		return d.Options[n-1], true
	}
	return "", false
}

// shuffled returns d with each option once, in random order.
func (d Dilemma) shuffled(rng *rand.Rand) Dilemma {
	options := distinct(d.Options)
	shuffle(rng, options)
	return Dilemma{d.Situation, options}
}

// A fingerprint identifies a text apart from its case and spacing.
type fingerprint uint64

// fingerprintOf is FNV-1a over code points.
func fingerprintOf(text string) fingerprint {
	f := fingerprint(14695981039346656037)
	for _, r := range text {
		if r < 'a' || r > 'z' {
			if r = unicode.ToLower(r); r == ' ' || unicode.IsSpace(r) {
				continue
			}
		}
		f = (f ^ fingerprint(r)) * 1099511628211
	}
	return f
}

// fingerprint is the same in whatever order the options come.
func (d Dilemma) fingerprint() fingerprint {
	f := 31 * fingerprintOf(d.Situation)
	for _, o := range distinct(d.Options) {
		f += fingerprintOf(o)
	}
	return f
}

const halfLife = 180 * 24 * time.Hour

// recency is the weight of something that happened at then: 1 from now on, and
// half as much for every halfLife before.
func recency(then, now time.Time) float64 {
	return math.Exp2(-max(0, float64(now.Sub(then))/float64(halfLife)))
}

// distinct returns a copy of texts without repeats.
func distinct(texts []string) []string {
	if len(texts) == 2 && texts[0] != texts[1] {
		return []string{texts[0], texts[1]} // Nearly every dilemma is spared the map.
	}
	seen := make(map[string]bool)
	return slices.DeleteFunc(slices.Clone(texts), func(s string) bool {
		repeated := seen[s]
		seen[s] = true
		return repeated
	})
}

func isShare(x float64) bool { return x >= 0 && x <= 1 }

func shuffle[T any](rng *rand.Rand, s []T) {
	rng.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
}
