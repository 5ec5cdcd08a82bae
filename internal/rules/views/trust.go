package views

import (
	"context"
	"slices"

	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
)

// Scores returns a page of the agents' overall trust. People have none.
func (r Reader) Scores(ctx context.Context, f listing.Filter) (listing.Page[trust.Score], error) {
	page, err := asOfNow(ctx, r, scores, f)
	if err != nil {
		return page, err
	}
	err = addNames(ctx, r, page.Rows, func(s *trust.Score) *trust.Score { return s })
	page.Rows = slices.DeleteFunc(page.Rows, func(s trust.Score) bool { return s.Person })
	return page, err
}

// Explain returns an agent's trust as of the latest message, with what lies behind it.
func (r Reader) Explain(ctx context.Context, q trust.Question) (e trust.Explanation, err error) {
	if q.At, err = r.clock(ctx); err != nil {
		return e, err
	}
	if e, err = explain.AskAlone(ctx, r, q); err != nil {
		return e, err
	}
	err = addNames(ctx, r, []*trust.Score{&e.Score}, func(s **trust.Score) *trust.Score { return *s })
	if e.Person {
		e = trust.Explanation{Score: e.Score}
	}
	return e, err
}

// TrustRecords returns what offers go by, for each of some agents, overall or in a capability.
func (r Reader) TrustRecords(ctx context.Context, agents []string, capability string) ([]trust.Record, error) {
	now, err := r.clock(ctx)
	if err != nil {
		return nil, err
	}
	all, err := records.AskAlone(ctx, r, trust.RecordsQuery{Agents: agents, Capability: capability, At: now})
	if err != nil {
		return nil, err
	}
	return all, addNames(ctx, r, all, func(r *trust.Record) *trust.Score { return &r.Score })
}

// addNames gives each row's score what the tracker knows of its agent, and takes away a person's numbers.
func addNames[Row any](ctx context.Context, r Reader, rows []Row, scoreOf func(*Row) *trust.Score) error {
	var agents []string
	for i := range rows {
		agents = append(agents, scoreOf(&rows[i]).Agent)
	}
	known, err := Names.AskAlone(ctx, r, agents)
	for i, name := range known {
		s := scoreOf(&rows[i])
		if name.Person {
			*s = trust.Unscored(s.Agent, s.AsOf)
		}
		s.Name = name
	}
	return err
}

// Course returns an agent's trust over time.
func (r Reader) Course(ctx context.Context, agent string) ([]trust.Point, error) {
	return asOfNow(ctx, r, course, listing.Filter{Agent: agent})
}

func asOfNow[Answer any](ctx context.Context, r Reader, q Query[trustRequest, Answer], f listing.Filter) (answer Answer, _ error) {
	now, err := r.clock(ctx)
	if err != nil {
		return answer, err
	}
	return q.AskAlone(ctx, r, trustRequest{f, now})
}
