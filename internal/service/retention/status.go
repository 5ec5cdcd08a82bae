package retention

import (
	"cmp"
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/snapshot"
)

// checkTime bounds the look at the archive's files.
const checkTime = 5 * time.Second

// A Status is how the archive stands. It is zero if nothing is archived or held.
type Status struct {
	Place   string `json:"place,omitzero"` // Where new files go.
	Files   int    `json:"files,omitzero"`
	Bytes   int64  `json:"bytes,omitzero"`
	Records uint64 `json:"records,omitzero"`

	// Each of these is a point of MESSAGES.
	Archived  Point `json:"archived,omitzero"`
	Forgotten Point `json:"forgotten,omitzero"`
	Snapshot  Point `json:"snapshot,omitzero"`

	Hold *Hold `json:"hold,omitzero"`
	// Fault says that a file is missing, has the wrong size or cannot be reached.
	Fault string `json:"fault,omitzero"`
	// Failing says why the last job that the settings asked for failed, if it did.
	Failing string `json:"failing,omitzero"`
}

// A Point is a record's sequence, and when it was stored.
type Point struct {
	Through uint64    `json:"through"`
	Time    time.Time `json:"time,omitzero"`
}

// Status returns how the archive stands. It lists the files, and reads none.
func (k *Keeper) Status(ctx context.Context) (s Status, _ error) {
	c, err := k.Bus.Archive.Catalogue(ctx)
	if err != nil {
		return s, err
	}
	hold, err1 := k.hold(ctx)
	base, err2 := snapshot.Describe(c.Base)
	newest, err3 := snapshot.Describe(c.Snapshot)
	s.Hold, s.Forgotten, s.Snapshot = hold, Point{base.Through, base.Time}, Point{newest.Through, newest.Time}
	s.Failing = *cmp.Or(k.failure.Load(), new(string))
	for _, place := range c.Places {
		s.Place = place
	}
	for _, f := range c.Files() {
		s.Files, s.Bytes = s.Files+1, s.Bytes+f.Size
	}
	for stream, segments := range c.Segments {
		for _, part := range segments {
			if s.Records += part.Count; stream == events.StreamMessages && !part.Forgotten {
				s.Archived = Point{part.Last, part.Until}
			}
		}
	}
	checking, cancel := context.WithTimeout(ctx, checkTime)
	defer cancel()
	if fault := k.Bus.Archive.Check(checking, c); fault != nil {
		if now, err := k.Bus.Archive.Catalogue(ctx); err == nil && now.Revision != c.Revision {
			return k.Status(ctx) // A job may have replaced the file meanwhile.
		}
		s.Fault = fault.Error()
	}
	return s, cmp.Or(err1, err2, err3)
}
