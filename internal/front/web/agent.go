package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
)

// A profile is what is known of one agent.
type profile struct {
	Name     string
	Window   window
	Known    listing.Name
	Trust    part[trust.Explanation]
	Chart    *chart
	Words    part[[]usage]
	Open     []tally
	Findings list[events.Finding]
	Ledger   ledger.Head
	Refusals list[ledger.Row]
	Verdicts list[events.IdentityVerdict]
}

// Suspension returns the act that would change whether the agent is offered tasks.
func (p profile) Suspension() amendment {
	if p.Known.Suspended {
		return amendment{Action: api.Resume, Agent: p.Name}
	}
	return amendment{Action: api.Suspend, Agent: p.Name}
}

func (v visit) agent() view {
	name := v.query.Get("name")
	if name == "" {
		return v.agents()
	}
	if commitment.IsPool(name) {
		v.path, v.query["pool"] = "/work", v.query["name"]
		v.query.Del("name")
		return v.work()
	}
	if unknown, ok := v.unknownIn(listing.Filter{Agent: name}, true); ok {
		return unknown
	}
	latest := v.window.filter()
	latest.Agent, latest.Newest, latest.Limit = name, true, glance
	refusals := latest
	refusals.Limit = v.rows / 10
	words := ask(v, views.Ingest, views.Words.Of(v.Reader), name)
	course := slices.DeleteFunc(ask(v, views.Attestor, v.Course, name).Value, func(p trust.Point) bool { return !latest.During(p.Time) })
	p := profile{
		Name: name, Window: v.window, Chart: chartOf(course),
		Trust:    ask(v, views.Attestor, v.Explain, trust.Question{Agent: name, Since: latest.Since, Until: latest.Until}),
		Words:    part[[]usage]{usages(words.Value), words.Missing},
		Open:     v.openKinds(latest),
		Findings: v.findingList("", latest),
		Ledger:   ask(v, views.Verifier, views.Head.Of(v.Reader), name).Value,
		Refusals: listOf(v, "refusals", views.Verifier, v.publicRows, refusals),
		Verdicts: listOf(v, "verdicts", views.Verifier, views.Verdicts.Of(v.Reader), latest),
	}
	for _, known := range ask(v, views.Ingest, views.Names.Of(v.Reader), []string{name}).Value {
		p.Known = known
	}
	return view{template: "agent", title: name, section: "/agents", form: v.form(field{Name: "name"}), data: p}
}

// publicRows is the only way by which a page reads a ledger.
func (v visit) publicRows(ctx context.Context, f listing.Filter) (listing.Page[ledger.Row], error) {
	return views.Rows.Ask(ctx, v.Reader, ledger.View{Filter: f, Public: true})
}

// A cause is how many of an agent's attestations have one origin.
type cause struct {
	Name  string
	Count int
	Tone  tone
}

func causes(c trust.Causes) []cause {
	return slices.DeleteFunc([]cause{
		{"False DONEs", c.FalseDone, bad}, {"Challenges by others", c.Challenged, bad}, {"Flags by the policy", c.Policy, bad},
		{"Expiries", c.Expired, bad}, {"Failures", c.Failure, warn}, {"Wrong words", c.WrongWord, warn}, {"Declines", c.Decline, warn},
		{"Endorsements", c.Endorsed, good}, {"DONEs with nothing against them", c.Sound, plain},
	}, func(c cause) bool { return c.Count == 0 })
}

// A usage is how often an agent has said a word.
type usage struct {
	Word  events.Word
	Count uint64
	Share float64 // Of the count of its most used word.
}

func usages(counts map[events.Word]uint64) (all []usage) {
	for _, word := range events.Words() {
		if counts[word] > 0 {
			all = append(all, usage{Word: word, Count: counts[word]})
		}
	}
	slices.SortStableFunc(all, func(a, b usage) int { return cmp.Compare(b.Count, a.Count) })
	for i := range all {
		all[i].Share = float64(all[i].Count) / float64(all[0].Count)
	}
	return all
}

// A chart is trust over time, as SVG points in a box of 100 by 100.
type chart struct {
	Line, Band string
	From, To   time.Time
}

func chartOf(course []trust.Point) *chart {
	if len(course) < 2 {
		return nil
	}
	var line, high, low []string
	for i, p := range course {
		at := func(score float64) string {
			return fmt.Sprintf("%.1f,%.1f", 100*float64(i)/float64(len(course)-1), 100*(1-score))
		}
		line, high, low = append(line, at(p.Score)), append(high, at(p.High)), append(low, at(p.Low))
	}
	slices.Reverse(low)
	return &chart{strings.Join(line, " "), strings.Join(append(high, low...), " "), course[0].Time, course[len(course)-1].Time}
}
