package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// A Snapshot is a Cathedral snapshot whose label vouches for an account's ledgers.
type Snapshot struct {
	cathedral.Snapshot
	// Account is an AccountStatus.Name.
	Account string `json:"account"`
	Entries int    `json:"entries"`
}

// Snapshot flushes, and then takes a snapshot of each account. Snapshots cannot
// be deleted, so Restore will for ever refuse a mirror that has less. An old
// server gives cathedral.ErrNoSnapshots. With an error come those already taken.
func (m *Mirror) Snapshot(ctx context.Context, src Local) (taken []Snapshot, err error) {
	err = m.exclusively(ctx, func() error {
		if err := m.sync(ctx, src, true); err != nil {
			return err
		}
		for _, a := range m.accounts {
			label := m.cfg.Key.Label(a.inventory.heads())
			s, err := a.client.TakeSnapshot(ctx, m.cfg.Key.FormatLabel(label))
			if err != nil {
				return err
			}
			if s.Label != m.cfg.Key.FormatLabel(label) {
				return fmt.Errorf("snapshot %s did not keep its label", s.ID)
			}
			taken = append(taken, Snapshot{s, a.name, label.Entries})
		}
		return nil
	})
	return taken, err
}

// Drift is how an account has changed since its snapshots.
type Drift struct {
	// Account is an AccountStatus.Name.
	Account string `json:"account"`
	// Snapshot is the mirror's furthest snapshot, or nil if it has taken none.
	Snapshot *Snapshot `json:"snapshot"`
	// Added counts the entries stored since that snapshot.
	Added int `json:"added"`
	// Faults are the reasons that Restore would refuse the account. With none,
	// every ledger has only grown.
	Faults []string `json:"faults"`
	// Server is Cathedral's own report, against the newest snapshot by anyone.
	// It counts each rewritten summary as a change.
	Server cathedral.Drift `json:"server"`
}

// Drift reads and verifies each account, and writes nothing. An old server
// gives cathedral.ErrNoSnapshots.
func (m *Mirror) Drift(ctx context.Context) ([]Drift, error) {
	var reports []Drift
	for _, a := range m.accounts {
		server, err := a.client.Drift(ctx)
		if err != nil {
			return nil, err
		}
		r, err := m.recoverFrom(ctx, a)
		if err != nil {
			return nil, err
		}
		d := Drift{Account: a.name, Faults: []string{}, Server: server}
		if r.snapshot != nil {
			d.Snapshot, d.Added = &r.snapshot.Snapshot, max(r.sealed-r.snapshot.Entries, 0)
		}
		for _, fault := range r.faults {
			d.Faults = append(d.Faults, fault.Error())
		}
		reports = append(reports, d)
	}
	return reports, nil
}

// A labelledSnapshot is a snapshot of ours, with the summaries that it copied.
type labelledSnapshot struct {
	Snapshot
	label  format.Label
	copied *inventory
}

// readSnapshot returns the snapshot that vouches for most, or nil. That need not
// be the newest, since whoever has the account's key can repeat an old label.
func (m *Mirror) readSnapshot(ctx context.Context, a *account) (w *labelledSnapshot, err error) {
	snapshots, err := a.client.Snapshots(ctx)
	if err != nil && !errors.Is(err, cathedral.ErrNoSnapshots) {
		return nil, err
	}
	for _, s := range slices.Backward(snapshots) {
		if label, ok := m.cfg.Key.ParseLabel(s.Label); ok && (w == nil || label.Entries > w.Entries) {
			w = &labelledSnapshot{Snapshot: Snapshot{s, a.name, label.Entries}, label: label}
		}
	}
	if w == nil {
		return nil, nil
	}
	copied, err := a.client.SnapshotMemories(ctx, w.ID)
	w.copied = newInventory(m.cfg.Key, copied)
	return w, err
}

// check returns nil if the chains are those of the snapshot, or have only grown.
// The label settles whether anything was lost in all; the summaries say whose,
// and catch a loss that another ledger's growth makes up for.
func (w *labelledSnapshot) check(key *format.Key, chains map[string][]refusal.Record) error {
	name := "snapshot " + w.ID
	for _, agent := range slices.Sorted(maps.Keys(w.copied.byAgent)) {
		for _, d := range w.copied.byAgent[agent].summaries {
			if err := checkAnchor(agent, chains[agent], d.Head, name); err != nil {
				return err
			}
		}
	}
	heads := map[string]format.Head{}
	for agent, chain := range chains {
		heads[agent] = format.HeadOf(chain)
	}
	if now := key.Label(heads); now != w.label && now.Entries <= w.Entries {
		return fmt.Errorf("%w: the label of %s vouches for %d entries, and the %d stored do not reach its heads",
			ErrCutOff, name, w.Entries, now.Entries)
	}
	return nil
}
