package report

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/text/screen"
)

// Grounds returns the phrases that must go wherever a score does.
func Grounds(s trust.Score) []string {
	dones, flags := "no DONEs", "no flags"
	if s.Dones > 0 {
		dones = fmt.Sprintf("%d of %s checked or reviewed (%d%%)", s.DonesVerified, screen.Count(s.Dones, "DONE"), 100*s.DonesVerified/s.Dones)
	}
	if s.Flags > 0 {
		flags = fmt.Sprintf("%s (%s)", screen.Count(s.Flags, "flag"), screen.Count(s.ReasonedDeclines, "reasoned decline"))
	}
	grounds := []string{dones, screen.Count(s.Requesters, "requester"), screen.Count(s.Reviewers, "reviewer"), flags}
	if !s.Restored.IsZero() {
		grounds = append(grounds, "a balance restored as of "+When(s.Restored))
	}
	return grounds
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
	if c.Stalled && c.State.Live() {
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
