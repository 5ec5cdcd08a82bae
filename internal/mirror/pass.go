package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
)

// spare is the room that growth leaves free, so that summaries can still be
// replaced when the ledgers have filled the account.
const spare = 1

// A pass is one sync of one account.
type pass struct {
	*account
	m      *Mirror
	src    Local
	origin string
	heads  map[string]format.Head
	flush  bool

	// agents are those whose stored chain has not been found to differ from ours.
	agents []string
	// ours holds the stored heads that are known to be on the local chains.
	ours     map[agentHead]bool
	problems []problem
}

func (p *pass) run(ctx context.Context) []problem {
	p.ours = map[agentHead]bool{}
	// An agent gets a summary before its first segment, so that restore can
	// take a ledger without one for a sign of loss. A summary's head is stored
	// before the summary is, so that a crash never looks like a cut-off tail.
	steps := []func(context.Context) error{p.open, p.introduce, p.upload, p.summarize, p.keepBridges, p.tidy, p.keepCheckpoint}
	for _, step := range steps {
		err := step(ctx)
		p.report("", err)
		if err != nil && !errors.Is(err, cathedral.ErrQuota) {
			break
		}
	}
	return p.problems
}

// report records a problem, once for each agent and kind.
func (p *pass) report(agent string, err error) {
	if err == nil {
		return
	}
	if p.name != "" && agent == "" {
		err = fmt.Errorf("the account of %q: %w", p.name, err)
	}
	if !slices.ContainsFunc(p.problems, func(q problem) bool { return q.agent == agent && kindOf(q.err) == kindOf(err) }) {
		p.problems = append(p.problems, problem{p.name, agent, err})
	}
}

// exclude leaves an agent's memories alone for the rest of the pass.
func (p *pass) exclude(agent string, err error) {
	p.report(agent, err)
	p.agents = slices.DeleteFunc(slices.Clone(p.agents), func(a string) bool { return a == agent })
}

// open brings the stock up to date.
func (p *pass) open(ctx context.Context) error {
	now, read := p.m.cfg.Now(), p.refresh
	whole := p.flush || now.Sub(p.listed).Abs() >= p.m.cfg.RelistEvery
	if whole {
		read = p.relist
	}
	if err := read(ctx); err != nil {
		return err
	}
	if whole || p.room() <= spare {
		if err := p.readQuota(ctx); err != nil {
			return err
		}
	}
	if whole {
		p.listed = now
	}
	p.agents = p.m.agentsOf(p.account, p.heads)
	return p.settle(ctx)
}

// settle checks what is stored against the local chains, and then deletes what
// has become redundant. It follows every listing, because another writer may
// have stored a different chain at any time.
func (p *pass) settle(ctx context.Context) error {
	if err := p.stock.locked(); err != nil {
		return err
	}
	for _, agent := range p.agents {
		err := p.checkPrefix(ctx, agent)
		p.mirrored[agent] = p.stock.holdings[agent].reach().head.Entries
		if fork, ok := errors.AsType[*ForkError](err); ok {
			p.mirrored[agent] = min(p.mirrored[agent], fork.Index)
		}
		if err != nil {
			p.exclude(agent, err)
		}
	}
	p.m.publish(p.heads, nil)
	return p.delete(ctx, p.stock.redundant(p.agents))
}

// store sends documents in order, as many at a time as there is room for while
// keeping reserve memories free.
func (p *pass) store(ctx context.Context, documents []format.Document, reserve int) error {
	parcels := make([]parcel, len(documents))
	for i, d := range documents {
		parcels[i] = wrap(p.m.cfg.Key, d)
	}
	for len(parcels) > 0 {
		n := batchSize(parcels, p.room()-reserve)
		if n == 0 {
			return p.full()
		}
		if err := p.send(ctx, parcels[:n]); err != nil {
			return err
		}
		if err := p.settle(ctx); err != nil {
			return err
		}
		parcels = slices.DeleteFunc(parcels[n:], func(next parcel) bool {
			return !slices.Contains(p.agents, next.Agent) || p.stock.holds(next.Document)
		})
	}
	return nil
}

// batchSize returns how many parcels fit both the room and one bulk call. A
// parcel too large for one call goes by itself.
func batchSize(parcels []parcel, room int) int {
	memories := 0
	for i, p := range parcels {
		memories += len(p.drafts)
		if memories > room || memories > cathedral.MaxBulk && i > 0 {
			return i
		}
	}
	return len(parcels)
}

func (p *pass) full() error {
	return fmt.Errorf("%d of %d memories are in use: %w", len(p.stock.memories), p.quota, cathedral.ErrQuota)
}

// tidy deletes damaged memories whose place has been filled again, and reports
// what is still amiss.
func (p *pass) tidy(ctx context.Context) error {
	for _, m := range p.stock.unreadable {
		if !p.replaced(m) {
			p.report("", fmt.Errorf("%w; restore refuses this account until that memory is deleted", m.problem()))
			continue
		}
		if err := p.delete(ctx, []string{m.ID}); err != nil {
			return err
		}
		p.m.cfg.Log.Warn().Err(m.problem()).Msg("replaced a damaged memory of the mirror")
	}
	for _, copies := range p.stock.parts {
		if !copies[0].ExpiresAt.IsZero() {
			return errExpiring
		}
	}
	return nil
}

func (p *pass) replaced(m memory) bool {
	return kindOf(m.err) == Damaged && slices.ContainsFunc(p.agents, func(agent string) bool {
		return p.m.cfg.Key.Owner(agent) == m.part.Owner && len(p.stock.holdings[agent].summaries) > 0 &&
			p.mirrored[agent] >= max(m.part.End, p.heads[agent].Entries)
	})
}
