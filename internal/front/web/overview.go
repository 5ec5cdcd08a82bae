package web

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
)

// glance is how many rows each card of the first page shows.
const glance = 5

// attention is what needs it, in the order in which people ask.
type attention struct {
	Window window
	// Unjudged says why no DONE can be found false, and Partial that some concerns cannot be counted.
	Unjudged string
	Partial  bool

	Summary                        part[listing.Summary]
	Kinds                          []tally
	Doubted, Stuck, Failed, Others card
	Loads                          part[commitment.Loads]
	Holders                        []holder
	Agents                         list[standingAgent]
	MoreAgents                     int
	Unchecked                      int // The DONEs of all time that have no check or review.
	Rejected                       list[events.Rejection]
	RejectedCount                  int
	Audit                          *Audit
}

// A tally counts the open concerns of one kind.
type tally struct {
	Kind   events.FindingKind
	Count  int
	Agents []share // Those with the most.
	Others int     // How many more agents have any.
	List   string  // The address of them all.
}

// A share is how many concerns of one kind an agent has.
type share struct {
	Agent string
	Kind  events.FindingKind
	Count int
}

// A card has the gravest concerns of some kinds, and within a kind the newest.
type card struct {
	Count int
	Rows  []events.Finding
	Kinds []tally
	List  string // The address of the gravest kind's.
}

// A standingAgent is an agent's trust with its open concerns.
type standingAgent struct {
	trust.Score
	Concerns []share
}

func (v visit) overview() view {
	totals := ask(v, views.Ingest, func(ctx context.Context, _ views.None) (listing.Totals, error) { return v.Totals(ctx) }, views.None{})
	if totals.Missing == "" && totals.Value.Messages+totals.Value.Rejected == 0 {
		return view{template: "welcome", title: "Welcome", bare: true, section: "/"}
	}
	f := v.window.filter()
	f.Limit = glance
	a := attention{Window: v.window, Unjudged: v.absent[views.Attestor], Partial: len(v.absent) > 0, Summary: ask(v, views.Ingest, v.Summary, f), Audit: v.audit}
	a.Kinds = v.tallies(a.Summary.Value, "")
	a.Doubted, a.Stuck = a.card(listing.CastsDoubt), a.card(isStuck)
	a.Failed = a.card(func(k events.FindingKind) bool { return k == listing.Failed })
	a.Others = a.card(func(k events.FindingKind) bool { return !listing.CastsDoubt(k) && !isStuck(k) && k != listing.Failed })
	a.Loads = ask(v, views.Ingest, views.Loads.Of(v.Reader), views.None{})
	a.Holders = v.holders(a.Loads.Value, a.Summary.Value)
	a.addAgents(v)
	a.Rejected.Missing, a.RejectedCount = totals.Missing, int(totals.Value.Rejected)
	if v.window.String() != "" {
		f.Limit = listing.MaxLimit
		a.Rejected = listOf(v, "", views.Ingest, v.Rejections, f)
		a.RejectedCount = len(a.Rejected.Rows)
	}
	return view{template: "overview", title: "Needs attention", about: v.said(totals), section: "/", form: v.form(), data: a}
}

func (v visit) said(totals part[listing.Totals]) string {
	t := totals.Value
	switch {
	case totals.Missing != "":
		return ""
	case v.audit != nil || t.Spoken.IsZero():
		return count(t.Messages, "message")
	}
	said := fmt.Sprintf("%s in all, the latest %s ago", count(t.Messages, "message"), roughly(v.now.Sub(t.Spoken)))
	if !t.Forgotten.IsZero() {
		said += ". " + report.ForgottenText(t.Forgotten)
	}
	return said
}

// tallies are in order of gravity. The summary is of one agent, or for "" of all.
func (v visit) tallies(s listing.Summary, agent string) (all []tally) {
	const named = 3
	for _, kind := range kinds {
		g := s.Kinds[kind]
		if g.Count == 0 {
			continue
		}
		t := tally{Kind: kind, Count: g.Count, List: v.window.To("/findings", "kind", string(kind), "state", listing.NeedsAttention, "agent", agent)}
		for _, agent := range slices.Sorted(maps.Keys(g.ByAgent)) {
			if agent != "" {
				t.Agents = append(t.Agents, share{agent, kind, g.ByAgent[agent]})
			}
		}
		slices.SortStableFunc(t.Agents, func(a, b share) int { return b.Count - a.Count })
		t.Agents, t.Others = t.Agents[:min(len(t.Agents), named)], max(len(t.Agents)-named, 0)
		all = append(all, t)
	}
	return all
}

func (a attention) card(has func(events.FindingKind) bool) (c card) {
	shown := map[uint64]bool{}
	for _, t := range a.Kinds {
		if !has(t.Kind) {
			continue
		}
		c.Count, c.Kinds, c.List = c.Count+t.Count, append(c.Kinds, t), cmp.Or(c.List, t.List)
		for _, f := range a.Summary.Value.Kinds[t.Kind].Newest {
			if len(c.Rows) < glance && (!shown[f.Commitment] || !listing.CastsDoubt(f.Kind)) { // A DONE is in doubt once.
				c.Rows, shown[f.Commitment] = append(c.Rows, f), true
			}
		}
	}
	return c
}

// addAgents lists the least trusted.
func (a *attention) addAgents(v visit) {
	scores := v.scores()
	rows := glance
	if v.audit != nil {
		rows *= 3
	}
	a.Agents, a.MoreAgents = list[standingAgent]{Missing: scores.Missing, Next: scores.Next}, max(len(scores.Rows)-rows, 0)
	for i, s := range scores.Rows {
		a.Unchecked += s.Dones - s.DonesVerified
		if i < rows {
			a.Agents.Rows = append(a.Agents.Rows, standingAgent{s, concernsOf(s.Agent, a.Summary.Value)})
		}
	}
}

func concernsOf(agent string, s listing.Summary) (shares []share) {
	for _, kind := range kinds {
		if n := s.Kinds[kind].ByAgent[agent]; n > 0 {
			shares = append(shares, share{agent, kind, n})
		}
	}
	return shares
}

// A holder is an agent or a pool, with what it owes now.
type holder struct {
	Name          string
	Oldest        *events.Commitment // Nil unless it is among the oldest of all.
	Open, Stalled int
}

// IsAgent is false for a pool, and for what anyone may take.
func (h holder) IsAgent() bool { return h.Name != "" && !commitment.IsPool(h.Name) }

// holders returns those who have owed something longest, and then those who owe most.
func (v visit) holders(loads commitment.Loads, s listing.Summary) (all []holder) {
	oldest := listOf(v, "", views.Ingest, views.Commitments.Of(v.Reader), listing.Filter{State: commitment.Live, Limit: pageRows}).Rows
	slices.SortStableFunc(oldest, func(a, b events.Commitment) int { return report.Asked(a).Compare(report.Asked(b)) })
	add := func(name string, c *events.Commitment) {
		if len(all) < glance && !slices.ContainsFunc(all, func(h holder) bool { return h.Name == name }) {
			all = append(all, holder{name, c, max(loads.Of[name].Open, 1), s.Kinds[events.FindingStalled].ByAgent[name]})
		}
	}
	for _, c := range oldest {
		add(cmp.Or(c.Obligor, c.Pool), &c)
	}
	byLoad := func(a, b string) int { return cmp.Or(loads.Of[b].Open-loads.Of[a].Open, cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(loads.Of), byLoad) {
		add(name, nil)
	}
	return all
}
