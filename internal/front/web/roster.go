package web

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
)

type roster struct {
	Agents   list[trust.Score]
	Count    int
	Cut      bool   // There are more names than are sorted.
	Unscored string // Why there are no scores.
	Ledgers  list[ledger.Head]
}

// scores returns the trust of all time of the first [listing.MaxNames] agents, the lowest first.
func (v visit) scores() list[trust.Score] {
	scores := listOf(v, "", views.Attestor, v.Scores, listing.Filter{Limit: listing.MaxNames})
	slices.SortStableFunc(scores.Rows, byScore)
	return scores
}

// byScore puts last those of whom nothing is known.
func byScore(a, b trust.Score) int {
	rank := func(s trust.Score) float64 {
		if !hasEvidence(s) {
			return 2
		}
		return s.Lower()
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Agent, b.Agent))
}

func hasEvidence(s trust.Score) bool { return s.Attestations > 0 || s.For+s.Against > 0 }

func (v visit) agents() view {
	scores, names := v.scores(), v.directory()
	if v.window.String() != "" && scores.Missing == "" {
		within := ask(v, views.Attestor, v.scoresInWindow, scores.Rows)
		scores.Rows, scores.Missing = within.Value, within.Missing
	}
	scored := map[string]bool{}
	for _, s := range scores.Rows {
		scored[s.Agent] = true
	}
	others := slices.DeleteFunc(names.Value.Agents, func(name string) bool { return scored[name] })
	known := ask(v, views.Ingest, views.Names.Of(v.Reader), others)
	for i, name := range known.Value {
		scores.Rows = append(scores.Rows, trust.Score{Agent: others[i], Name: name})
	}
	slices.SortStableFunc(scores.Rows, byScore)

	r := roster{Count: len(scores.Rows), Cut: scores.Next != "" || names.Value.Cut, Unscored: scores.Missing}
	from := int(min(numberIn(v.query, "after"), uint64(r.Count)))
	r.Agents = list[trust.Score]{Rows: scores.Rows[from:min(from+v.rows, r.Count)], Missing: cmp.Or(names.Missing, known.Missing)}
	if from+v.rows < r.Count {
		r.Agents.Next = v.with("after", strconv.Itoa(from+v.rows))
	}
	r.Ledgers = listOf(v, "ledgers", views.Verifier, v.Heads, listing.Filter{})
	return view{
		template: "agents", title: "Agents", section: "/agents", form: v.form(), data: r,
		about: "Each starts at 0.50. The band is the 95% range, which is wide while there is little evidence",
	}
}

func (v visit) scoresInWindow(ctx context.Context, scores []trust.Score) ([]trust.Score, error) {
	for i, s := range scores {
		e, err := v.Explain(ctx, trust.Question{Agent: s.Agent, Since: v.window.since, Until: v.window.until})
		if err != nil {
			return nil, err
		}
		scores[i] = e.Score
	}
	return scores, nil
}
