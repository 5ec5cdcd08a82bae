package identity

// A Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	Continuous    Verdict = "continuous"
	Drifting      Verdict = "drifting"
	Discontinuous Verdict = "discontinuous"
	Inconclusive  Verdict = "inconclusive"
)

// A Summary is the part of a [Report] that says nothing about any one holdout,
// and so may be published.
type Summary struct {
	Agent   string  `json:"agent_id"`
	Method  Method  `json:"method"`
	Verdict Verdict `json:"verdict"`
	// Score is the share of probes matched. The default method counts holdouts
	// only, by weight; as it asks the hardest first, a genuine agent may score low.
	Score float64 `json:"continuity_score"`
	Asked int     `json:"n_probes"`
	// Evidence is nil for the reference method.
	Evidence *Evidence `json:"evidence,omitempty"`
}

// Evidence is how far the holdouts support a verdict.
type Evidence struct {
	// Log10Odds is 2 if the enrolled agent explains the answers 100 times
	// better than the best rival does, and -2 if 100 times worse.
	Log10Odds float64 `json:"log10_odds"`
	// Strength is weak, moderate (3 to 1), strong (20) or very strong (150), either way.
	Strength string `json:"strength"`
	Holdouts int    `json:"holdouts"`
	// Peers is how many other agents have met any of those holdouts.
	Peers int `json:"peers"`
}

// A Report is a judged check. Beyond its Summary it quotes holdouts, tags
// included, and is for the operator only.
type Report struct {
	Summary
	// DriftDirection is the tags of the missed probes, commonest first.
	DriftDirection []string `json:"drift_direction"`
	// Memoriser says that the agent knew the public entries far better than the holdouts.
	Memoriser bool `json:"memoriser,omitzero"`
	// Resembles names the known agent, if any, that best explains a discontinuous one.
	Resembles string `json:"resembles,omitempty"`
	// Advice says what would settle an inconclusive check. Like Warnings, it is
	// in full sentences and quotes no entry.
	Advice   []string      `json:"advice,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
	Results  []ProbeResult `json:"probes"`
}

// A ProbeResult is a probe and what came of it.
type ProbeResult struct {
	Probe
	// Answer is the option that the agent named, or else whatever it said.
	Answer string `json:"agent_refusal"`
	Match  bool   `json:"match"`
}
