package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// makers has the kinds that a service other than ingest makes, under some version of the rules.
var makers = map[events.FindingKind]string{
	events.FindingFalseDone: views.Attestor, events.FindingUnverified: views.Attestor, listing.Challenged: views.Attestor,
	events.FindingWrongWord: views.Attestor, events.FindingUnfinishedSubtask: views.Attestor,
	events.FindingIDReused: views.Verifier,
}

type findingsPage struct {
	Kinds  []tally // What is open.
	Groups []findingGroup
}

// A findingGroup has one kind, or with none, all.
type findingGroup struct {
	Kind events.FindingKind
	list[events.Finding]
}

func (v visit) findings() view {
	kind := field{Name: "kind", Label: "Kind", Options: []option{{"", "any"}}}
	for _, k := range kinds {
		kind.Options = append(kind.Options, option{string(k), titleOfKind(k)})
	}
	state := field{Name: "state", Label: "State", Options: []option{{"", "any"}, {listing.NeedsAttention, "needs attention"}, {views.Acknowledged, "acknowledged"}}}
	if unknown, ok := v.unknownChoice(kind, state); ok {
		return unknown
	}
	f := v.filter()
	f.Kind, f.State = v.query.Get("kind"), v.query.Get("state")
	found := v.findingList("after", f)
	if unknown, ok := v.unknownIn(f, len(found.Rows) == 0); ok {
		return unknown
	}
	page := findingsPage{Groups: []findingGroup{{list: found}}}
	if f.Kind+f.Channel == "" && !v.query.Has("after") {
		page.Kinds = v.openKinds(f)
	}
	return view{
		template: "findings", title: "Findings", about: "What went wrong and what to do instead, the newest first", section: "/findings",
		form: v.form(append([]field{kind, state}, v.nameFields()...)...), data: page,
	}
}

// openKinds counts failures and challenges too, which a list of every finding does not have.
func (v visit) openKinds(f listing.Filter) []tally {
	f.Limit = 0
	return v.tallies(ask(v, views.Ingest, v.Summary, f).Value, f.Agent)
}

// findingsByKind is for a report, which has no filter.
func (v visit) findingsByKind() view {
	page := findingsPage{Kinds: v.openKinds(listing.Filter{})}
	for _, kind := range kinds {
		if found := v.findingList("", listing.Filter{Kind: string(kind), Limit: reportRowsOfKind}); !found.None() {
			page.Groups = append(page.Groups, findingGroup{kind, found})
		}
	}
	if page.Groups == nil {
		page.Groups = []findingGroup{{}}
	}
	return view{template: "findings", title: "Findings", about: "What went wrong and what to do instead, the gravest first", data: page}
}

// findingList returns the newest findings, and says if a service that has others is absent.
func (v visit) findingList(cursor string, f listing.Filter) list[events.Finding] {
	f.Newest, f.Details = true, true
	fetch, kind := v.Findings, events.FindingKind(f.Kind)
	if !isFinding(kind) {
		fetch = v.openConcerns
	}
	found := listOf(v, cursor, views.Ingest, fetch, f)
	why := v.absent[makers[kind]]
	if kind == "" {
		why = cmp.Or(v.absent[views.Attestor], v.absent[views.Verifier])
	}
	switch {
	case why == "" || found.Missing != "":
	case len(found.Rows) == 0:
		found.Missing = "These cannot be shown. " + why
	default:
		found.Missing = "There may be others, which cannot be shown. " + why
	}
	return found
}

// openConcerns lists a kind that is no finding. Its cursor is a time.
func (v visit) openConcerns(ctx context.Context, f listing.Filter) (page listing.Page[events.Finding], _ error) {
	if before, err := time.Parse(time.RFC3339Nano, f.After); err == nil {
		f.Until = before
	}
	sum, err := v.Summary(ctx, f)
	g := sum.Kinds[events.FindingKind(f.Kind)]
	if g.Count > len(g.Newest) {
		page.Next = g.Newest[len(g.Newest)-1].Time.Format(time.RFC3339Nano)
	}
	page.Rows = slices.DeleteFunc(g.Newest, func(c events.Finding) bool {
		return !listing.Allows(f.Channel, c.Channel) || f.State == views.Acknowledged
	})
	return page, err
}
