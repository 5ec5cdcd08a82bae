package mirror

import (
	"errors"
	"fmt"
	"slices"

	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// Restore also fails with the errors of packages format and cathedral.
var (
	// ErrMissing means that a segment or summary is gone. A Flush from a machine
	// that has the ledger mends it; failing that, Salvage takes what is left.
	ErrMissing = errors.New("missing")
	// ErrCutOff means that a summary or snapshot vouches for more entries than
	// are stored. The remedies are those of ErrMissing.
	ErrCutOff = errors.New("the tail is cut off")
	// ErrBehind means that the mirror has what this machine lacks, and was left
	// as it is. It passes once the machine has restored, or has caught up with
	// another persister.
	ErrBehind = errors.New("the mirror is ahead of this machine; restore from it first")
	// ErrNoSealKey means that an account holds a mirror and this machine has no
	// key. The operator must bring the key: a new one would open nothing.
	ErrNoSealKey = errors.New("this machine has no seal key; set KEEPWORD_SEAL_KEY to the one that the mirror was written with")

	errBrokenBridge = errors.New("the Python bridge's ledger does not verify")
	errExpiring     = errors.New("the server gives memories a lifetime, so the mirror will expire; ask its operator to turn that off")
	errNoAccount    = errors.New("no Cathedral account is set for it")
)

// IsFault reports whether err says that what is stored is forked, damaged or
// incomplete, as opposed to out of reach.
func IsFault(err error) bool {
	faults := []error{ErrMissing, ErrCutOff, errBrokenBridge, format.ErrChanged, format.ErrReordered}
	return kindOf(err) == Fork || slices.ContainsFunc(faults, func(fault error) bool { return errors.Is(err, fault) })
}

// A ForkError reports two chains for one agent, of which neither is a prefix of
// the other. Neither is overwritten: an operator must choose.
type ForkError struct {
	Agent string
	// Index is the first entry known to differ, from 0. The message counts from 1.
	Index int
	// Stored and Other are the two hashes of that entry. Other is this machine's
	// in a sync, and a second stored chain's in a restore.
	Stored, Other string
}

func (e *ForkError) Error() string {
	return fmt.Sprintf("the ledger of %q forks at entry %d: the stored chain has %.12s where the other has %.12s",
		e.Agent, e.Index+1, e.Stored, e.Other)
}

// findFork compares two runs of records that both start at the index first.
func findFork(agent string, first int, stored, other []refusal.Record) *ForkError {
	relation, i := refusal.Compare(refusal.Ledger{Records: stored}, refusal.Ledger{Records: other})
	if relation != refusal.Forked {
		return nil
	}
	return &ForkError{agent, first + i, stored[i].Entry.Hash, other[i].Entry.Hash}
}
