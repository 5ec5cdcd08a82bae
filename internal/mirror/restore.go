package mirror

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

const backupNote = "Messages, commitments and single attestations are not mirrored: they come back only from a backup of the streams."

// Restored is what came back from the mirror, in order of agent.
type Restored struct {
	// Ledgers are verified from their first entry, and none is empty.
	Ledgers  []refusal.Ledger `json:"ledgers"`
	Balances []Balance        `json:"balances"`
	// Notes are for the operator. The last says what a mirror cannot bring back.
	Notes []string `json:"notes"`
	// PassedOver is why a ledger that the Python bridge saved was left behind, in
	// favour of a sealed one. Such a restore is not complete. Salvage only notes it.
	PassedOver error `json:"-"`
}

// A Balance is an agent's opening trust. Whoever enters it must mark it as
// restored, and from then on give its AsOf as the agent's Summary.RestoredAsOf.
type Balance struct {
	Agent string       `json:"agent"`
	Trust format.Trust `json:"trust"`
	// Origin is the Source.Origin of the installation that stored it. That
	// installation still has the attestations, and must not enter the balance.
	Origin string `json:"origin"`
	// Inherited is the date of the balance that Origin had itself restored, if
	// any. Whoever stored that one is already counted up to that date.
	Inherited time.Time `json:"inherited,omitzero"`
}

// Restore reads every account and returns its ledgers, those that the Python
// bridge saved included, and its trust. It writes nothing, and may run while
// others sync. If anything is changed, missing, reordered, cut off, forked or
// under another key, it returns nothing, and an error that names each cause.
func (m *Mirror) Restore(ctx context.Context) (Restored, error) {
	r, err := m.recoverFrom(ctx, m.accounts...)
	if err == nil {
		err = errors.Join(r.faults...)
	}
	if err != nil {
		return Restored{}, err
	}
	restored := r.result()
	restored.PassedOver = errors.Join(r.passedOver...)
	return restored, nil
}

// Salvage is Restore for a mirror that is damaged beyond repair. It returns the
// part of each ledger that verifies and the balances that are authentic, with
// each fault among the notes. A ledger may lack its end, so carry on in a new
// account: this one vouches for entries that are gone.
func (m *Mirror) Salvage(ctx context.Context) (Restored, error) {
	r, err := m.recoverFrom(ctx, m.accounts...)
	if err != nil {
		return Restored{}, err
	}
	for _, fault := range r.faults {
		r.notes = append(r.notes, "Not restored: "+fault.Error())
	}
	return r.result(), nil
}

func (m *Mirror) recoverFrom(ctx context.Context, accounts ...*account) (*recovery, error) {
	r := &recovery{chains: map[string][]refusal.Record{}, summaries: map[string]format.Note{}}
	inventories := make([]*inventory, len(accounts))
	for i, a := range accounts {
		// The snapshot is read first, so that one taken meanwhile cannot vouch
		// for more than the listing shows.
		w, err := m.readSnapshot(ctx, a)
		if err != nil {
			return nil, err
		}
		listed, err := a.client.List(ctx)
		if err != nil {
			return nil, err
		}
		inventories[i], r.snapshot = newInventory(m.cfg.Key, listed), w
		r.addSealed(inventories[i], w)
	}
	for i, a := range accounts {
		// Anyone with an account's key can write the bridge's form, so an agent's
		// own account may not speak for another agent.
		for _, agent := range slices.Sorted(maps.Keys(inventories[i].bridged)) {
			if m.isAccountOf(a, agent) {
				r.addBridged(agent, inventories[i].bridged[agent])
			} else {
				r.note("Passed over the Python bridge's ledger of %q, which is in an account that is not its own.", agent)
			}
		}
	}
	return r, nil
}

func (r *recovery) result() Restored {
	out := Restored{Ledgers: []refusal.Ledger{}, Balances: []Balance{}, Notes: append(r.notes, backupNote)}
	for _, agent := range slices.Sorted(maps.Keys(r.chains)) {
		if chain := r.chains[agent]; len(chain) > 0 {
			out.Ledgers = append(out.Ledgers, refusal.Ledger{Agent: agent, Records: chain})
		}
	}
	for _, agent := range slices.Sorted(maps.Keys(r.summaries)) {
		if n := r.summaries[agent]; n.Trust.HasEvidence() {
			out.Balances = append(out.Balances, Balance{agent, n.Trust, n.Origin, n.RestoredAsOf})
		}
	}
	return out
}
