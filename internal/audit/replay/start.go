package replay

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/rules/views"
)

// This file takes in a bundle's snapshots.

// A Start is the point of the record at which a bundle begins.
type Start struct {
	Through uint64    `json:"through"` // The last sequence of MESSAGES before it.
	Time    time.Time `json:"time"`
	// Forgotten says that what came before it is no longer anywhere.
	Forgotten bool `json:"forgotten,omitzero"`
}

// A carried snapshot is one that a bundle has.
type carried struct {
	snapshot.Header
	digest  snapshot.Digest
	preface snapshot.Preface
	// The one to be checked is kept in a file until the records have come that far.
	file *os.File
	kept *snapshot.Writer
}

var errOutOfPlace = errors.New("the bundle has a line that is out of place")

func (r *run) beginSnapshot(line bundle.Snapshot) (err error) {
	if r.check != nil || line.Start && r.start != nil {
		return errOutOfPlace
	}
	c := new(carried)
	if c.Header, err = snapshot.Open(line.Statement, r.Keys...); errors.Is(err, snapshot.ErrTooNew) {
		return fmt.Errorf("a snapshot in the bundle: %w", err)
	} else if err != nil {
		return r.breakOff(Forged, "a snapshot cannot be trusted: "+err.Error())
	}
	if !line.Start {
		r.check = c
		c.file, err = os.CreateTemp(r.dir, "snapshot-")
		c.kept = snapshot.NewWriter(c.file)
		return err
	}
	r.start, r.From, r.Through = c, &Start{Through: c.Through, Time: c.Time}, c.Time
	if r.Starts != nil {
		r.Starts()
	}
	return nil
}

func (r *run) addState(line snapshot.Line) error {
	c := cmp.Or(r.check, r.start)
	if c == nil || (line.Row == nil) == (line.Preface == nil) {
		return errOutOfPlace
	}
	c.digest.Add(line)
	if line.Preface != nil {
		c.preface = *line.Preface
	}
	switch {
	case c == r.check:
		return c.kept.Write(line)
	case line.Row == nil:
		r.From.Forgotten = c.Through > 0 && c.preface.Cull.Through == c.Through
		return nil
	case line.Row.Service == views.Verifier && !r.startsLedgersLate():
		return nil
	}
	if err := cmp.Or(r.recorded.Load(*line.Row), r.other.Load(*line.Row)); err != nil {
		return r.breakOff(Forged, "the snapshot that the bundle starts from cannot be read: "+err.Error())
	}
	return nil
}

// endSnapshots holds each to its signature, and to the log that the checkpoints are of.
func (r *run) endSnapshots(log string) error {
	for _, c := range []*carried{r.start, r.check} {
		switch {
		case c == nil:
		case c.digest.String() != c.SHA256:
			return r.breakOff(Forged, fmt.Sprintf("the snapshot after record %d of MESSAGES is not what was signed", c.Through))
		case c.Log != log && log != "":
			return r.breakOff(Forged, fmt.Sprintf("the snapshot after record %d of MESSAGES is of another system", c.Through))
		case c.kept != nil:
			if err := c.kept.Close(); err != nil {
				return err
			}
		}
	}
	return cmp.Or(r.recorded.Commit(), r.other.Commit())
}

// begins returns where the records begin, which is zero for the first of all.
func (r *run) begins() snapshot.Cut {
	if r.start == nil {
		return snapshot.Cut{}
	}
	return r.start.Cut
}

// mayBeHashed reports whether the signed start allows a range of a stream to be left out.
func (r *run) mayBeHashed(stream string, first, last uint64) bool {
	return r.start != nil && (last <= r.start.Covered[stream] || r.start.End != nil && first > r.start.End.Last[stream])
}
