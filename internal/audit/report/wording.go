package report

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/text/screen"
)

// Grounds returns the phrases that must go wherever a score does.
func Grounds(s trust.Score) []string {
	dones := "no DONEs"
	if s.Dones > 0 {
		dones = fmt.Sprintf("%d of %s checked or reviewed (%d%%)", s.DonesVerified, screen.Count(s.Dones, "DONE"), 100*s.DonesVerified/s.Dones)
	}
	grounds := []string{fmt.Sprintf("recent %.2f", s.Recent), dones, screen.Count(s.Requesters, "requester"), screen.Count(s.Reviewers, "reviewer"), flags(s)}
	return append(grounds, remarks(s)...)
}

// flags says what weighs against a score, by cause.
func flags(s trust.Score) string {
	var causes []string
	add := func(n int, noun, more string) {
		if n > 0 {
			causes = append(causes, screen.Count(n, noun)+more)
		}
	}
	c := s.Causes
	add(c.FalseDone, "false DONE", "")
	add(c.Challenged, "challenge", "")
	add(c.Failure, "failure", "")
	add(c.Expired, "expiry", "")
	add(c.WrongWord, "wrong word", "")
	add(c.Decline, "decline", fmt.Sprintf(" (%d reasoned)", s.ReasonedDeclines))
	add(c.Policy, "flag", " by the policy")
	return cmp.Or(strings.Join(causes, ", "), "no flags")
}

// FalseRate says what share of an agent's DONEs is estimated to be false. The score must have an estimate.
func FalseRate(s trust.Score) string {
	e, when := s.FalseRate, ""
	if 10*s.Dones > 11*e.Dones {
		when = fmt.Sprintf(" when it had about %d of its %d", e.Dones, s.Dones)
	}
	if known := float64(s.DonesFalse) / float64(s.Dones); known > e.Rate+0.005 {
		when += fmt.Sprintf("; but %.0f%% are by now known to be", 100*known)
	}
	return fmt.Sprintf("about %.0f%% of its DONEs are false (%.0f-%.0f%%, from %d drawn at random%s)", 100*e.Rate, math.Floor(100*e.Low), math.Ceil(100*e.High), e.Drawn, when)
}

func remarks(s trust.Score) (all []string) {
	if s.FalseRate != nil {
		all = append(all, FalseRate(s))
	}
	if s.Unheard {
		all = append(all, Unheard(s.Name))
	}
	if s.Suspended {
		all = append(all, "suspended")
	}
	if !s.Restored.IsZero() {
		all = append(all, "with a balance restored as of "+When(s.Restored))
	}
	return all
}

// Unheard says of a name that it has never spoken.
func Unheard(n listing.Name) string {
	if n.Likely == "" {
		return "has never spoken"
	}
	return fmt.Sprintf("has never spoken; is %q meant?", n.Likely)
}

// Told returns a finding's text with its detail, and what has settled it.
func Told(f events.Finding) string {
	text := strings.TrimSpace(f.Text + " " + f.Detail)
	if f.HeldAgainst != "" {
		text += " " + HeldAgainst(f)
	}
	if f.Settled != "" {
		text += " Settled: " + f.Settled
	}
	return text
}

// HeldAgainst says whose fault an expiry is, for a finding that has that.
func HeldAgainst(f events.Finding) string {
	return fmt.Sprintf("It is held against %s, who handed it off too late or to nobody, and not against its holder.", f.HeldAgainst)
}

// Check says in one line how a check came out.
func Check(r events.CheckResult) string {
	text := "check " + r.Name + ": " + cmp.Or(r.Why, string(r.Outcome), "pending")
	switch detail := strings.Join(strings.Fields(r.Detail), " "); {
	case detail == "":
		return text
	case r.Remote:
		return fmt.Sprintf("%s, and said (#%d): %s", text, r.Output, detail)
	default:
		return fmt.Sprintf("%s (%q)", text, detail)
	}
}

// Window says what lies between two times, of which either may be zero, or returns "" for all time.
func Window(since, until time.Time) string {
	var ends []string
	if !since.IsZero() {
		ends = append(ends, "from "+When(since))
	}
	if !until.IsZero() {
		ends = append(ends, "until "+When(until))
	}
	return strings.Join(ends, " ")
}

// Asked returns when a commitment's request was made, however often it has been handed off.
func Asked(c events.Commitment) time.Time { return cmp.Or(c.Asked, c.Opened) }

// Took says how long a commitment was open.
func Took(c events.Commitment) string { return Elapsed(c.Ended.Sub(c.Opened)) }

// Elapsed is [Span] for what may well be under a second.
func Elapsed(d time.Duration) string {
	if d < 10*time.Second {
		return events.Duration(max(d, 0).Round(time.Millisecond)).String()
	}
	return Span(d)
}

// AgentPath returns the address of an agent's page on the dashboard. Names go
// in the query, since a browser would resolve one such as ".." in a path.
func AgentPath(name string) string { return "/agent?" + url.Values{"name": {name}}.Encode() }

// TaskPath returns the address of a correlation id's timeline.
func TaskPath(ref events.Ref) string {
	return "/task?" + url.Values{"channel": {ref.Channel}, "id": {ref.CorrelationID}}.Encode()
}

// Holder names who owes a commitment.
func Holder(c events.Commitment) string {
	return cmp.Or(c.Obligor, strings.TrimSpace(c.Pool+" (unclaimed)"))
}

// State returns a commitment's state, and says if it has stalled.
func State(c events.Commitment) string {
	if commitment.IsSilent(c) {
		return string(c.State) + ", stalled"
	}
	if c.Waiting && c.State.Live() {
		return string(c.State) + ", waiting"
	}
	return string(c.State)
}

// When writes a time to the second.
func When(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05Z") }

// Span writes a span of time no finer than a person cares about.
func Span(d time.Duration) string {
	unit := time.Second
	switch {
	case d >= 100*365*24*time.Hour:
		return "over 100 years"
	case d >= 48*time.Hour:
		unit = time.Hour
	case d >= time.Hour:
		unit = time.Minute
	}
	return events.Duration(max(d, 0).Round(unit)).String()
}

// Usage says what model calls took, or returns "".
func Usage(u events.Usage) string {
	var parts []string
	if u.InputTokens+u.OutputTokens > 0 {
		parts = append(parts, fmt.Sprintf("%d tokens in and %d out", u.InputTokens, u.OutputTokens))
	}
	switch {
	case u.Cost >= 1:
		parts = append(parts, fmt.Sprintf("$%.2f", u.Cost))
	case u.Cost > 0:
		parts = append(parts, "$"+strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.6f", u.Cost), "0"), "."))
	}
	return strings.Join(parts, ", ")
}
