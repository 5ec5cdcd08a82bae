package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// bridgeImportance is what the Python bridge gives its memory.
const bridgeImportance = 0.9

// A BridgeState says how the Python bridge's form of a ledger stands.
type BridgeState string

const (
	// BridgeCurrent means that the form holds the whole ledger, holdouts included.
	BridgeCurrent BridgeState = "current"
	// BridgeOutgrown means that no memory can hold the ledger in that form.
	// What was last stored stays, and is a prefix.
	BridgeOutgrown BridgeState = "outgrown"
	// BridgeRedacted means that the form ends before the first redacted entry,
	// since the bridge cannot verify a chain that lacks an entry's text.
	BridgeRedacted BridgeState = "redacted"
)

func (p *pass) syncBridges(ctx context.Context) error {
	if !p.m.cfg.Bridge {
		return nil
	}
	for _, agent := range p.agents {
		if p.heads[agent].Entries > 0 {
			var err error
			p.bridges[agent], err = p.syncBridge(ctx, agent)
			p.report(agent, err)
		}
	}
	return nil
}

func (p *pass) syncBridge(ctx context.Context, agent string) (BridgeState, error) {
	stored := len(p.inventory.bridged[agent]) > 0
	if !stored && p.heads[agent].Entries > format.MaxBridgeEntries {
		return BridgeOutgrown, nil
	}
	records, err := readRecords(ctx, p.src, agent, 0, format.MaxBridgeEntries)
	if err != nil {
		return "", err
	}
	local, state := refusal.Ledger{Agent: agent, Records: records}, BridgeCurrent
	if i := slices.IndexFunc(records, func(r refusal.Record) bool { return r.Redacted }); i >= 0 {
		records, state = records[:i], BridgeRedacted
	}
	content, fits := format.EncodeBridge(refusal.Ledger{Agent: agent, Records: records})
	if !fits {
		return BridgeOutgrown, nil
	}
	if !stored {
		if err := p.createBridge(ctx, content); err != nil {
			return "", err
		}
	}
	if copies := p.inventory.bridged[agent]; len(copies) != 1 || copies[0].Content != content {
		if err := p.updateBridge(ctx, local, content); err != nil {
			return "", err
		}
	}
	return state, nil
}

func (p *pass) createBridge(ctx context.Context, content string) error {
	if p.freeMemories() <= reservedMemories {
		return p.quotaError()
	}
	draft := cathedral.Draft{Content: content, Category: cathedral.Identity, Importance: bridgeImportance}
	if _, err := p.client.Create(ctx, draft); err != nil {
		return err
	}
	return p.refresh(ctx)
}

// updateBridge rewrites the oldest copy and deletes the others. The bridge
// changes its memory in place, so each copy is read again just beforehand.
func (p *pass) updateBridge(ctx context.Context, local refusal.Ledger, content string) error {
	var ids []string
	for _, m := range p.inventory.bridged[local.Agent] {
		stored, err := p.reread(ctx, m.ID)
		if errors.Is(err, cathedral.ErrNotFound) {
			continue
		}
		if err == nil {
			err = checkBridge(stored, local)
		}
		if err != nil {
			return err
		}
		ids = append(ids, m.ID)
	}
	if len(ids) == 0 {
		return errReadBack
	}
	if err := p.client.Update(ctx, ids[0], content); err != nil {
		return err
	}
	if err := p.readBack(ctx, ids[0], content); err != nil {
		return err
	}
	return p.delete(ctx, ids[1:])
}

// checkBridge returns nil if m holds a prefix of local.
func checkBridge(m cathedral.Memory, local refusal.Ledger) error {
	stored, err := parseBridge(m)
	if err != nil {
		return err
	}
	if fork := findFork(local.Agent, 0, stored.Records, local.Records); fork != nil {
		return fmt.Errorf("the Python bridge's memory %s: %w", m.ID, fork)
	}
	if len(stored.Records) > len(local.Records) {
		return fmt.Errorf("the Python bridge's memory %s has more entries of %q: %w", m.ID, local.Agent, ErrBehind)
	}
	return nil
}

func parseBridge(m cathedral.Memory) (refusal.Ledger, error) {
	l, err := format.DecodeBridge(m.Content)
	if err != nil {
		return refusal.Ledger{}, fmt.Errorf("memory %s: %w: %w", m.ID, errBrokenBridge, err)
	}
	return l, nil
}
