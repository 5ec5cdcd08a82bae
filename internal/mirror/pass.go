package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
)

// reservedMemories is how many are left free, so that summaries can still be
// replaced when the ledgers have filled the account.
const reservedMemories = 1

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
	// onLocalChain holds the stored heads that are known to be on the local chains.
	onLocalChain map[agentHead]bool
	problems     []problem
}

func (p *pass) run(ctx context.Context) []problem {
	p.onLocalChain = map[agentHead]bool{}
	// An agent gets a summary before its first segment, so that restore can
	// take a ledger without one for a sign of loss. A summary's head is stored
	// before the summary is, so that a crash never looks like a cut-off tail.
	steps := []func(context.Context) error{p.load, p.storeFirstSummaries, p.upload, p.summarize, p.syncBridges, p.deleteDamaged, p.syncCheckpoint}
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
	delete(p.bridges, agent)
	p.agents = slices.DeleteFunc(slices.Clone(p.agents), func(a string) bool { return a == agent })
}

// load brings the inventory up to date.
func (p *pass) load(ctx context.Context) error {
	now, read := p.m.cfg.Now(), p.refresh
	whole := p.flush || now.Sub(p.listedAt).Abs() >= p.m.cfg.RelistEvery
	if whole {
		read = p.relist
	}
	err := read(ctx)
	if err == nil && !whole {
		err = p.rereadBridged(ctx)
	}
	if err != nil {
		return err
	}
	if whole || p.freeMemories() <= reservedMemories {
		if err := p.readQuota(ctx); err != nil {
			return err
		}
	}
	if whole {
		p.listedAt = now
	}
	p.agents = p.m.agentsOf(p.account, p.heads)
	return p.reconcile(ctx)
}

// reconcile checks what is stored against the local chains, and then deletes what
// has become redundant. It follows every listing, because another writer may
// have stored a different chain at any time.
func (p *pass) reconcile(ctx context.Context) error {
	if err := p.inventory.checkWritable(); err != nil {
		return err
	}
	for _, agent := range p.agents {
		err := p.checkPrefix(ctx, agent)
		p.mirrored[agent] = p.inventory.byAgent[agent].storedPrefix().head.Entries
		if fork, ok := errors.AsType[*ForkError](err); ok {
			p.mirrored[agent] = min(p.mirrored[agent], fork.Index)
		}
		if err != nil {
			p.exclude(agent, err)
		}
	}
	p.checkBridged(ctx)
	p.m.updateStatus(p.heads, nil)
	return p.delete(ctx, p.inventory.redundant(p.agents))
}

// store sends documents in order, as many at a time as there is room for while
// keeping reserve memories free.
func (p *pass) store(ctx context.Context, documents []format.Document, reserve int) error {
	encoded := make([]encodedDocument, len(documents))
	for i, d := range documents {
		encoded[i] = encodeDocument(p.m.cfg.Key, d)
	}
	for len(encoded) > 0 {
		n := batchSize(encoded, p.freeMemories()-reserve)
		if n == 0 {
			return p.quotaError()
		}
		if err := p.send(ctx, encoded[:n]); err != nil {
			return err
		}
		if err := p.reconcile(ctx); err != nil {
			return err
		}
		encoded = slices.DeleteFunc(encoded[n:], func(next encodedDocument) bool {
			return !slices.Contains(p.agents, next.Agent) || p.inventory.holds(next.Document)
		})
	}
	return nil
}

// batchSize returns how many documents fit both the free memories and one bulk call. A
// document too large for one call goes by itself.
func batchSize(encoded []encodedDocument, free int) int {
	memories := 0
	for i, p := range encoded {
		memories += len(p.drafts)
		if memories > free || memories > cathedral.MaxBulk && i > 0 {
			return i
		}
	}
	return len(encoded)
}

func (p *pass) quotaError() error {
	return fmt.Errorf("%d of %d memories are in use: %w", len(p.inventory.memories), p.quota, cathedral.ErrQuota)
}

// deleteDamaged deletes damaged memories whose place has been filled again, and reports
// what is still amiss.
func (p *pass) deleteDamaged(ctx context.Context) error {
	for _, m := range p.inventory.unreadable {
		if !p.replaced(m) {
			p.report("", fmt.Errorf("%w; restore refuses this account until that memory is deleted", m.problem()))
			continue
		}
		if err := p.delete(ctx, []string{m.ID}); err != nil {
			return err
		}
		p.m.cfg.Log.Warn().Err(m.problem()).Msg("replaced a damaged memory of the mirror")
	}
	for _, copies := range p.inventory.parts {
		if !copies[0].ExpiresAt.IsZero() {
			return errExpiring
		}
	}
	return nil
}

func (p *pass) replaced(m memory) bool {
	return kindOf(m.err) == Damaged && slices.ContainsFunc(p.agents, func(agent string) bool {
		return p.m.cfg.Key.Owner(agent) == m.part.Owner && len(p.inventory.byAgent[agent].summaries) > 0 &&
			p.mirrored[agent] >= max(m.part.End, p.heads[agent].Entries)
	})
}
