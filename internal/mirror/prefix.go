package mirror

import (
	"context"
	"fmt"
	"slices"

	"github.com/keepword/keepword/internal/mirror/format"
)

type agentHead struct {
	agent string
	head  format.Head
}

// checkPrefix returns nil if all that is stored of an agent lies on its local
// chain, and otherwise a *ForkError or ErrBehind.
func (p *pass) checkPrefix(ctx context.Context, agent string) error {
	h := p.inventory.byAgent[agent]
	local, known := p.heads[agent]
	if !known && len(h.summaries) > 0 && h.summaries[0].Note.Trust.HasEvidence() {
		return fmt.Errorf("agent %q is not known here: %w", agent, ErrBehind)
	}
	p.onLocalChain[agentHead{agent, local}] = true
	// Going backwards, each segment on the chain vouches for the one before it,
	// so a long ledger costs one read of the source.
	for _, documents := range [][]format.Document{h.segments, h.summaries} {
		for _, d := range slices.Backward(documents) {
			if err := p.checkHead(ctx, agent, d.Head); err != nil {
				return p.firstDifference(ctx, agent, err)
			}
			p.onLocalChain[agentHead{agent, d.Base}] = true
		}
	}
	return nil
}

func (p *pass) checkHead(ctx context.Context, agent string, stored format.Head) error {
	if stored.Entries == 0 || p.onLocalChain[agentHead{agent, stored}] {
		return nil
	}
	last, err := readRecords(ctx, p.src, agent, stored.Entries-1, stored.Entries)
	switch {
	case err != nil:
		return err
	case len(last) == 0:
		return fmt.Errorf("the ledger of %q has %d entries here and %d there: %w",
			agent, p.heads[agent].Entries, stored.Entries, ErrBehind)
	case last[0].Entry.Hash != stored.Hash:
		return &ForkError{agent, stored.Entries - 1, stored.Hash, last[0].Entry.Hash}
	}
	p.onLocalChain[agentHead{agent, stored}] = true
	return nil
}

// firstDifference looks for the entry at which a stored segment leaves the
// local chain. If none does, it returns fromHeads, the error that
// comparing heads gave.
func (p *pass) firstDifference(ctx context.Context, agent string, fromHeads error) error {
	for _, d := range p.inventory.byAgent[agent].segments {
		local, err := readRecords(ctx, p.src, agent, d.First, d.End)
		if err != nil {
			return err
		}
		if len(local) == 0 {
			break
		}
		if len(local) == d.End-d.First && local[len(local)-1].Entry.Hash == d.Head.Hash {
			continue
		}
		stored, err := d.Records()
		if err != nil {
			return err
		}
		if fork := findFork(agent, d.First, stored, local); fork != nil {
			return fork
		}
	}
	return fromHeads
}
