package verifier

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
)

// A planner chooses the probes of checks.
type planner struct {
	query.State
	bus *bus.Bus
	// mu lets each plan see the showings of the one before, and keeps one copy
	// of the ledgers in memory at most.
	mu sync.Mutex
}

// plan returns once the showings are stored, so that no holdout is shown uncounted.
func (p *planner) plan(ctx context.Context, r query.PlanRequest) (identity.Plan, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	check, err := query.Current(ctx, p.State, func(tx *state.Tx) identity.Check { return ledger.Check(tx, r.Agent) })
	if err != nil {
		return identity.Plan{}, err
	}
	if len(check.Ledger.Records) == 0 {
		return identity.Plan{}, bus.Errorf(http.StatusNotFound, "%s has no ledger; enrol it or import one first", r.Agent)
	}
	check.Method, check.Probes = r.Method, r.Probes
	plan, err := identity.NewPlan(check, time.Now(), probe.NewRand())
	if err != nil {
		return identity.Plan{}, bus.Errorf(http.StatusBadRequest, "%v", err)
	}
	if shown := plan.Showings(); len(shown) > 0 {
		err = p.bus.PublishFact(ctx, p.bus.Subject("refusals", "showing"), events.Showing{Agent: r.Agent, Hashes: shown})
	}
	return plan, err
}
