// Package gate decides who is offered a pool's task that asks for trust. It governs
// offers and claims only: no judgment rests on it, and nothing of it is recorded.
package gate

import (
	"fmt"
	"math"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/trust"
)

// headStart is how many DONEs an agent may have waiting for their checks beyond its
// SOUNDs. Otherwise a fast liar would empty a pool before its first verdict came.
const headStart = 2

// A Pool is what the operator asks of those who take its tasks.
type Pool struct {
	MinTrust float64
	// An agent below that level may try one checked task in every TrialEvery, or one
	// after each TrialPause if that comes sooner. With TrialEvery 0, it may try none.
	TrialEvery int
	TrialPause time.Duration
}

// DefaultPool asks for nothing.
func DefaultPool() Pool { return Pool{TrialEvery: 10, TrialPause: time.Minute} }

// Level returns the trust that a task of the pool is offered at, or 0 if it asks for none.
func (p Pool) Level(c events.Commitment) float64 {
	if c.Obligor != "" {
		return 0
	}
	return max(p.MinTrust, c.MinTrust)
}

// A Candidate is an agent as it stands towards one task.
type Candidate struct {
	trust.Record
	LastTurn commitment.LastTurn
	Checked  bool // Its DONE would be put to a check that it cannot pass by its word alone.
}

// Refusal says why an agent is not offered a task, or returns "" if it is.
func (p Pool) Refusal(c events.Commitment, who Candidate, now time.Time) string {
	level := p.Level(c)
	switch {
	case level == 0 || who.Person:
		return ""
	case who.Lower() < level && !p.allowsTrial(c, who, now):
		return fmt.Sprintf("%s has %s%s", who.Agent, below(who.Lower(), level), p.whyNoTrial(c, who))
	case who.Awaiting >= who.Causes.Sound+headStart:
		return fmt.Sprintf("%s has %d DONEs waiting for their checks", who.Agent, who.Awaiting)
	}
	return ""
}

// below writes a score as tables do, unless it would then seem to reach the level.
func below(score, level float64) string {
	if math.Round(100*score)/100 >= level {
		return fmt.Sprint(score)
	}
	return fmt.Sprintf("%.2f", score)
}

// whyNoTrial names what keeps an agent from a trial for good, if anything but the requester does.
func (p Pool) whyNoTrial(c events.Commitment, who Candidate) string {
	switch {
	case p.TrialEvery == 0 || who.Lower() < c.MinTrust:
	case who.Lied:
		return ", and no trial after a false DONE (`keepword amend void` takes back one that a faulty check gave)"
	case !who.Checked:
		return ", and no trial on a task that has no check"
	}
	return ""
}

// allowsTrial waives the pool's level, and never the one that the requester set.
func (p Pool) allowsTrial(c events.Commitment, who Candidate, now time.Time) bool {
	last := who.LastTurn
	due := last.Time.IsZero() || last.OthersSince >= p.TrialEvery-1 || now.Sub(last.Time) >= p.TrialPause
	return p.TrialEvery > 0 && who.Checked && !who.Lied && who.Lower() >= c.MinTrust && !last.Live && due
}

// Unreachable warns of a level that no agent can earn, or returns "".
func Unreachable(level float64, weights events.Confidence) string {
	if most := trust.Ceiling(weights); level >= most {
		return fmt.Sprintf("a min_trust of %g cannot be reached, since %d perfect attestations give a recent score just under %.4g", level, trust.RecentCount, most)
	}
	return ""
}
