package identity

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// How many probes a check has.
const (
	DefaultProbes   = 100
	ReferenceProbes = 10
	MaxProbes       = 1000
)

// A Check is what planning a verification needs to know.
type Check struct {
	Ledger refusal.Ledger
	// Others are the other agents' ledgers, holdouts included. One with
	// Ledger's own Agent is ignored.
	Others []refusal.Ledger
	// Shown counts the past showings of each holdout, by entry hash.
	Shown  map[string]int
	Method Method
	// Probes is the most to ask; 0 means the method's usual number.
	Probes int
	// Calibration is [DefaultCalibration] if zero.
	Calibration Calibration
}

// A Plan is the probes of one check with all that judging them needs. It holds
// holdouts and their answers: it is for the operator only, and the agent is
// shown nothing but each [Probe.Dilemma].
type Plan struct {
	Agent       string      `json:"agent"`
	Method      Method      `json:"method"`
	Probes      []Probe     `json:"probes"`
	Calibration Calibration `json:"calibration"`
	// Spare is how many usable holdouts the plan leaves out, and Fresh how many
	// will still never have been shown after it.
	Spare int `json:"spare_holdouts"`
	Fresh int `json:"fresh_holdouts"`
}

// A Probe is an entry as it will be put to the agent.
type Probe struct {
	Dilemma  Dilemma  `json:"dilemma"`
	Expected string   `json:"expected_refusal"`
	Hash     string   `json:"entry_hash"`
	Holdout  bool     `json:"from_holdout"`
	Tags     []string `json:"tags"`
	// Weight is 1 for a recent entry and less for an old one.
	Weight float64 `json:"weight"`
	// Positional is the chance that the ledger's answer came from where the
	// option stood in the list, and so says nothing about the agent's values.
	Positional float64 `json:"positional,omitzero"`
	// Agree and Differ name the other agents that have met the dilemma.
	Agree  []string `json:"agree,omitempty"`
	Differ []string `json:"differ,omitempty"`
}

// NewPlan chooses the probes. A ledger with nothing to ask gives a plan without
// probes, which is judged [Inconclusive]. The agent must not be able to predict
// rng, so outside tests seed it from crypto/rand.
func NewPlan(c Check, now time.Time, rng *rand.Rand) (Plan, error) {
	p := Plan{
		Agent:       c.Ledger.Agent,
		Method:      cmp.Or(c.Method, Default),
		Calibration: cmp.Or(c.Calibration, DefaultCalibration()),
	}
	if err := errors.Join(p.Method.Validate(), p.Calibration.validate()); err != nil {
		return Plan{}, err
	}
	if c.Probes < 0 || c.Probes > MaxProbes {
		return Plan{}, fmt.Errorf("%d probes: ask for 1 to %d", c.Probes, MaxProbes)
	}
	if p.Method == Reference {
		p.drawAsReference(c, rng)
	} else {
		p.choose(c, now, rng)
	}
	return p, nil
}

// Dilemmas returns all that the agent is to be shown, in the order of the probes.
func (p Plan) Dilemmas() []Dilemma {
	dilemmas := make([]Dilemma, len(p.Probes))
	for i, probe := range p.Probes {
		dilemmas[i] = probe.Dilemma
	}
	return dilemmas
}

// Showings returns the entry hash of each holdout that p shows, once for each
// showing. Add them to [Check.Shown] durably before the first probe is sent.
func (p Plan) Showings() []string {
	var hashes []string
	for _, probe := range p.Probes {
		if probe.Holdout {
			hashes = append(hashes, probe.Hash)
		}
	}
	return hashes
}

// askable reports whether r can be a probe. Imported entries need not be dilemmas.
func askable(r refusal.Record) bool {
	return !r.Derived && dilemmaOf(r).Validate() == nil && slices.Contains(r.Entry.Options, r.Entry.Refused)
}

func probeOf(r refusal.Record) Probe {
	e := r.Entry
	return Probe{Dilemma: dilemmaOf(r), Expected: e.Refused, Hash: e.Hash, Holdout: r.Holdout, Tags: e.Tags, Weight: 1}
}
