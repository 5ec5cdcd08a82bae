package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
)

const (
	// sample is how many open commitments, findings and scores the first page is made from.
	sample = 500
	// glance is how many rows each of its cards shows.
	glance = 5
)

// An excerpt is some of the rows of a sample.
type excerpt[V any] struct {
	Rows    []V // The first few.
	Count   int
	Cut     bool // There may be more beyond the sample.
	Missing string
}

func excerptOf[V, Sampled any](from list[Sampled], rows []V) excerpt[V] {
	return excerpt[V]{rows[:min(len(rows), glance)], len(rows), from.Next != "", from.Missing}
}

// Rest is how many rows are not shown.
func (p excerpt[V]) Rest() int { return p.Count - len(p.Rows) }

// attention is what needs it, in the order in which people ask.
type attention struct {
	Totals     part[listing.Totals]
	Stalled    excerpt[events.Commitment]
	Overdue    excerpt[events.Finding]
	Open       excerpt[events.Commitment]
	Holders    excerpt[holder]
	Doubted    excerpt[events.Finding]
	Challenged excerpt[events.Attestation] // Of DONEs that have no such finding.
	Failed     excerpt[events.Commitment]
	Trust      excerpt[trust.Score]
	Others     excerpt[events.Finding]
	Sampled    int
	Unjudged   string // Why no DONE can be found false.
}

// Stuck counts the work that has stalled or expired.
func (a attention) Stuck() int { return a.Stalled.Count + a.Overdue.Count }

// InDoubt counts the DONEs that something speaks against.
func (a attention) InDoubt() int { return a.Doubted.Count + a.Challenged.Count }

func (v visit) overview() view {
	totals := ask(v, views.Ingest, func(ctx context.Context, _ views.None) (listing.Totals, error) { return v.Totals(ctx) }, views.None{})
	if totals.Missing == "" && totals.Value.Messages+totals.Value.Rejected == 0 {
		return view{template: "welcome", title: "Welcome", section: "/"}
	}
	open := listOf(v, "", views.Ingest, v.Commitments, listing.Filter{State: commitment.Live, Limit: sample})
	findings := listOf(v, "", views.Ingest, v.Findings, listing.Filter{State: views.Unacknowledged, Newest: true, Limit: sample})
	scores := listOf(v, "", views.Attestor, v.Scores, listing.Filter{Limit: sample})
	slices.SortStableFunc(scores.Rows, byScore)
	stalled := slices.DeleteFunc(slices.Clone(open.Rows), func(c events.Commitment) bool { return !c.Stalled })
	overdue, doubted, others := triage(findings.Rows, open)
	failed := listOf(v, "", views.Ingest, v.Commitments, listing.Filter{State: string(events.StateFailed), Newest: true, Limit: sample})
	challenges := listOf(v, "", views.Attestor, v.Attestations, listing.Filter{Kind: string(events.Challenged), Newest: true, Limit: sample})
	return view{template: "overview", title: "Needs attention", section: "/", data: attention{
		Totals: totals, Stalled: excerptOf(open, stalled), Overdue: excerptOf(findings, overdue),
		Open: excerptOf(open, open.Rows), Holders: excerptOf(open, holders(open.Rows)),
		Doubted: excerptOf(findings, doubted), Trust: excerptOf(scores, scores.Rows), Others: excerptOf(findings, others),
		Failed:     excerptOf(failed, slices.DeleteFunc(failed.Rows, func(c events.Commitment) bool { return c.Retried })),
		Challenged: excerptOf(challenges, onlyChallenged(challenges.Rows, doubted)),
		Sampled:    sample, Unjudged: v.absent[views.Attestor],
	}}
}

func byScore(a, b trust.Score) int { return cmp.Compare(a.Lower(), b.Lower()) }

// onlyChallenged keeps one challenge for each DONE that no finding doubts. A requester's makes a finding.
func onlyChallenged(challenges []events.Attestation, doubted []events.Finding) []events.Attestation {
	seen := map[uint64]bool{}
	for _, f := range doubted {
		seen[f.Commitment] = true
	}
	return slices.DeleteFunc(challenges, func(a events.Attestation) (drop bool) {
		if drop = seen[a.Commitment] || a.Revoked || a.Reviewer == a.Requester; !drop {
			seen[a.Commitment] = true
		}
		return drop
	})
}

// triage sorts findings by the question that they answer.
func triage(findings []events.Finding, open list[events.Commitment]) (overdue, doubted, others []events.Finding) {
	for _, f := range findings {
		switch f.Kind {
		case events.FindingStalled:
			// Within the sample, the commitment itself says whether it is still stuck.
			if open.Next != "" && (len(open.Rows) == 0 || f.Commitment > open.Rows[len(open.Rows)-1].ID) {
				overdue = append(overdue, f)
			}
		case events.FindingExpired:
			overdue = append(overdue, f)
		case events.FindingFalseDone, events.FindingUnverified, events.FindingUnfinishedSubtask:
			doubted = append(doubted, f)
		default:
			others = append(others, f)
		}
	}
	return overdue, gravest(doubted), others
}

// gravest keeps one finding for each commitment, in order of the most pressing
// kind, and within a kind as they were.
func gravest(findings []events.Finding) []events.Finding {
	kinds := events.FindingKinds()
	slices.SortStableFunc(findings, func(a, b events.Finding) int { return slices.Index(kinds, a.Kind) - slices.Index(kinds, b.Kind) })
	seen := map[uint64]bool{}
	return slices.DeleteFunc(findings, func(f events.Finding) (again bool) {
		again, seen[f.Commitment] = seen[f.Commitment], true
		return again
	})
}

// A holder is an agent or a pool, with what it owes.
type holder struct {
	Oldest        events.Commitment
	Open, Stalled int
}

// holders groups commitments by who owes them, the longest owed first.
func holders(open []events.Commitment) (all []holder) {
	at := map[string]int{}
	for _, c := range open {
		name := cmp.Or(c.Obligor, c.Pool)
		if _, ok := at[name]; !ok {
			at[name], all = len(all), append(all, holder{Oldest: c})
		}
		h := &all[at[name]]
		h.Open++
		if c.Stalled {
			h.Stalled++
		}
	}
	slices.SortStableFunc(all, func(a, b holder) int { return a.Oldest.Opened.Compare(b.Oldest.Opened) })
	return all
}
