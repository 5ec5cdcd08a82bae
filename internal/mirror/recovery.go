package mirror

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// A recovery gathers what verifies, and what does not. It makes no requests.
type recovery struct {
	chains    map[string][]refusal.Record
	summaries map[string]format.Note
	faults    []error
	notes     []string
	// passedOver says why ledgers of the Python bridge gave way to sealed ones.
	passedOver []error

	// snapshot is the snapshot of the account taken last, if it has one.
	snapshot *labelledSnapshot
	// sealed counts the entries that came from segments.
	sealed int
}

func (r *recovery) fault(err error) {
	if err != nil {
		r.faults = append(r.faults, err)
	}
}

func (r *recovery) note(layout string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(layout, args...))
}

// addSealed takes in an account's segments and summaries.
func (r *recovery) addSealed(s *inventory, w *labelledSnapshot) {
	if err := s.checkWritable(); err != nil {
		r.fault(err)
		return
	}
	for _, m := range s.unreadable {
		r.fault(m.problem())
	}
	r.noteExchanged(s)
	chains, sound := map[string][]refusal.Record{}, true
	for _, agent := range slices.Sorted(maps.Keys(s.byAgent)) {
		h := s.byAgent[agent]
		chain, err := h.chain(agent)
		if err == nil {
			err = checkSummaries(agent, chain, h.summaries)
		}
		chains[agent], sound = chain, sound && err == nil
		r.fault(err)
		r.fault(r.extend(agent, chain))
		r.addTrust(agent, h.summaries)
		r.sealed += len(chain)
	}
	if w != nil && sound {
		r.fault(w.check(s.key, chains))
	}
}

func checkSummaries(agent string, chain []refusal.Record, summaries []format.Document) error {
	if len(summaries) == 0 {
		return fmt.Errorf("the summary of %q is %w, and with it the agent's trust and the proof that no tail is cut off", agent, ErrMissing)
	}
	for _, d := range summaries {
		if err := checkAnchor(agent, chain, d.Head, "its summary"); err != nil {
			return err
		}
	}
	return nil
}

// noteExchanged notes memories whose contents have been swapped. Each names
// its own position under the seal, so no harm is done.
func (r *recovery) noteExchanged(s *inventory) {
	exchanged := 0
	for _, m := range s.memories {
		if m.err == nil && len(m.Tags) > 0 && !slices.Contains(m.Tags, placeTag(m.part)) {
			exchanged++
		}
	}
	if exchanged > 0 {
		r.note("%d memories were reordered or retagged; they are intact and were read in their true order.", exchanged)
	}
}

// addTrust keeps the latest trust. An agent that has moved between accounts
// has a summary in each.
func (r *recovery) addTrust(agent string, summaries []format.Document) {
	for _, d := range summaries {
		if best := r.summaries[agent]; !best.Trust.HasEvidence() || d.Note.Trust.AsOf.After(best.Trust.AsOf) {
			r.summaries[agent] = d.Note
		}
	}
}

// extend adds what chain has beyond the agent's records so far. The marks of
// those records stay as they are.
func (r *recovery) extend(agent string, chain []refusal.Record) error {
	have := r.chains[agent]
	if fork := findFork(agent, 0, chain, have); fork != nil {
		return fork
	}
	r.chains[agent] = append(have, chain[min(len(have), len(chain)):]...)
	return nil
}

// addBridged takes in the copies of a ledger that the Python bridge saved.
// They are not authenticated, so they may extend a sealed ledger but neither
// overrule it nor stand in the way of restoring it.
func (r *recovery) addBridged(agent string, copies []memory) {
	sealed := len(r.chains[agent])
	var faults []error
	for _, m := range copies {
		l, err := parseBridge(m.Memory)
		if err == nil {
			if err = r.extend(agent, l.Records); err != nil {
				err = fmt.Errorf("the Python bridge's memory %s: %w", m.ID, err)
			}
		}
		if fork, ok := errors.AsType[*ForkError](err); ok {
			r.chains[agent] = r.chains[agent][:max(sealed, fork.Index)]
		}
		if err != nil {
			faults = append(faults, err)
		}
	}
	if err := errors.Join(faults...); err != nil && sealed > 0 {
		r.note("Kept the sealed ledger of %q and passed over %v.", agent, err)
		r.passedOver = append(r.passedOver, err)
	} else {
		r.fault(err)
	}
	if n := len(r.chains[agent]); n > sealed {
		r.note("Entries %d to %d of %q come from the Python bridge's memory, which is not sealed.", sealed+1, n, agent)
	}
}
