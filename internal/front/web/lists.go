package web

import (
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
)

// A filtered list shows the form that selects its rows.
type filtered[V any] struct {
	List   list[V]
	Filter listing.Filter
}

func (v visit) filter() listing.Filter {
	return listing.Filter{Agent: v.query.Get("agent"), Channel: v.query.Get("channel")}
}

func (v visit) work() view {
	f := v.filter()
	f.State = commitment.Live
	rows := listOf(v, "after", views.Ingest, v.Commitments, f)
	return view{template: "work", title: "Open work", section: "/work", data: filtered[events.Commitment]{rows, f}}
}

func (v visit) findings() view {
	f := v.filter()
	f.Kind, f.Newest, f.Details = v.query.Get("kind"), true, true
	rows := listOf(v, "after", views.Ingest, v.Findings, f)
	return view{template: "findings", title: "Findings", section: "/findings", data: filtered[events.Finding]{rows, f}}
}

func (v visit) rejected() view {
	rows := listOf(v, "after", views.Ingest, v.Rejections, listing.Filter{Newest: !v.ofFiles}) // A file's first fault is the one to mend.
	return view{template: "rejected", title: "Rejected messages", section: "/rejected", data: rows}
}

type roster struct {
	Scores  list[trust.Score]
	Ledgers list[ledger.Head]
}

func (v visit) agents() view {
	r := roster{listOf(v, "after", views.Attestor, v.Scores, listing.Filter{}), listOf(v, "ledgers", views.Verifier, v.Heads, listing.Filter{})}
	slices.SortStableFunc(r.Scores.Rows, byScore)
	return view{template: "agents", title: "Agents", section: "/agents", data: r}
}
