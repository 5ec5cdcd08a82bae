package persister

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

// restore puts what read brings back into the streams, and returns once it can be read.
// Each step can be repeated, so a restore that died is finished by the next. An
// agent whose local ledger forks from the stored one is left as it is.
func (p *Persister) restore(ctx context.Context, read func(context.Context) (mirror.Restored, error)) (r query.JobResult, forks error) {
	restored, err := read(ctx)
	if err != nil {
		return r, err
	}
	r.Notes, forks = restored.Notes, restored.PassedOver
	forked := map[string]bool{}
	for _, l := range restored.Ledgers {
		imported, err := p.source.Import(ctx, l)
		if bus.HasStatus(err, http.StatusConflict) {
			forked[l.Agent] = true
			forks = errors.Join(forks, fault(fmt.Sprintf("the stored ledger of %q was not restored: %v", l.Agent, err)))
			continue
		}
		if err != nil {
			return r, fmt.Errorf("restore the ledger of %q: %w", l.Agent, err)
		}
		r.Ledgers = append(r.Ledgers, imported)
	}
	for _, b := range restored.Balances {
		if forked[b.Agent] {
			continue
		}
		entered, err := p.enterTrust(ctx, b)
		if err != nil {
			return r, fmt.Errorf("restore the trust of %q: %w", b.Agent, err)
		}
		r.Balances = append(r.Balances, query.Balance{Agent: b.Agent, AsOf: b.Trust.AsOf, Weights: b.Trust.Overall, Entered: entered})
	}
	if _, err := p.source.Totals(ctx); err != nil {
		return r, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.restored = true
	p.nudge()
	return r, forks
}

// enterTrust makes b the agent's opening balance, unless this installation stored it.
func (p *Persister) enterTrust(ctx context.Context, b mirror.Balance) (entered bool, _ error) {
	if origin, err := p.source.Origin(ctx); err != nil || origin == b.Origin {
		return false, err
	}
	balances := balancesOf(b)
	if !b.Inherited.IsZero() {
		// Another machine restored our trust and stored it again, as in a drill.
		// Our attestations up to that date are in both, and must count once.
		ours := listing.Filter{Agent: b.Agent, Until: b.Inherited.Add(1)}
		err := each(ctx, p.source.Reader, views.Attestations, ours, func(a events.Attestation) {
			for i := range balances {
				balances[i] = trust.Deduct(balances[i], a)
			}
		})
		if err != nil {
			return false, err
		}
	}
	for _, balance := range balances {
		if err := p.source.Bus.PublishControl(ctx, 0, balance); err != nil {
			return false, err
		}
	}
	return true, nil
}

// balancesOf lists the overall balance last. That is the one which lets a sync
// replace the stored trust, so by then the others must be in.
func balancesOf(b mirror.Balance) (balances []events.Balance) {
	for _, capability := range slices.Sorted(maps.Keys(b.Trust.Capabilities)) {
		w := b.Trust.Capabilities[capability]
		balances = append(balances, events.Balance{Agent: b.Agent, Capability: capability, For: w.For, Against: w.Against, AsOf: b.Trust.AsOf})
	}
	return append(balances, events.Balance{Agent: b.Agent, For: b.Trust.Overall.For, Against: b.Trust.Overall.Against, AsOf: b.Trust.AsOf})
}
