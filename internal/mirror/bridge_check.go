package mirror

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// rereadBridged fetches the bridge's memories of each agent that has entries to
// seal. The bridge saves in place, which a listing of new memories does not show.
func (p *pass) rereadBridged(ctx context.Context) error {
	for agent, copies := range maps.Clone(p.inventory.bridged) {
		if !p.m.isAccountOf(p.account, agent) || p.heads[agent].Entries <= p.inventory.byAgent[agent].storedPrefix().head.Entries {
			continue
		}
		for _, m := range copies {
			if _, err := p.reread(ctx, m.ID); errors.Is(err, cathedral.ErrNotFound) {
				return p.relist(ctx)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkBridged reports each ledger in the bridge's form that is no prefix of the
// local one, whether or not this mirror writes that form.
//
// Restore prefers sealed entries, so none is sealed that would overrule the
// bridge's. A ledger that is already sealed past the fork carries on.
func (p *pass) checkBridged(ctx context.Context) {
	for _, agent := range slices.Sorted(maps.Keys(p.inventory.bridged)) {
		if !p.m.isAccountOf(p.account, agent) {
			continue
		}
		records, err := readRecords(ctx, p.src, agent, 0, format.MaxBridgeEntries)
		if err != nil {
			p.exclude(agent, err)
			continue
		}
		for _, m := range p.inventory.bridged[agent] {
			err := checkBridge(m.Memory, refusal.Ledger{Agent: agent, Records: records})
			if fork, ok := errors.AsType[*ForkError](err); ok && fork.Index >= p.mirrored[agent] {
				p.exclude(agent, err)
			} else {
				p.report(agent, err)
			}
		}
	}
}
