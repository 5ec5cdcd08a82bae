package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
)

// A profile is what is known of one agent.
type profile struct {
	Name     string
	Trust    part[trust.Explanation]
	Chart    *chart
	Words    part[[]usage]
	Findings list[events.Finding]
	Refusals list[ledger.Row]
	Verdicts list[events.IdentityVerdict]
}

// Withheld counts the entries on the page whose text is not shown.
func (p profile) Withheld() (n int) {
	for _, row := range p.Refusals.Rows {
		if row.Detail == nil {
			n++
		}
	}
	return n
}

func (v visit) agent() view {
	name := v.query.Get("name")
	if name == "" {
		return v.agents()
	}
	latest := listing.Filter{Agent: name, Newest: true, Limit: glance}
	words := ask(v, views.Ingest, views.Words.Of(v.Reader), name)
	return view{template: "agent", title: name, section: "/agents", data: profile{
		Name:     name,
		Trust:    ask(v, views.Attestor, v.Explain, trust.Question{Agent: name}),
		Chart:    chartOf(ask(v, views.Attestor, v.Course, name).Value),
		Words:    part[[]usage]{usages(words.Value), words.Missing},
		Findings: listOf(v, "", views.Ingest, v.Findings, latest),
		Refusals: listOf(v, "refusals", views.Verifier, v.publicRows, listing.Filter{Agent: name, Newest: true, Limit: v.rows / 10}),
		Verdicts: listOf(v, "verdicts", views.Verifier, views.Verdicts.Of(v.Reader), latest),
	}}
}

// publicRows is the only way by which a page reads a ledger.
func (v visit) publicRows(ctx context.Context, f listing.Filter) (listing.Page[ledger.Row], error) {
	return views.Rows.Ask(ctx, v.Reader, ledger.View{Filter: f, Full: false})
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
