package retention

import (
	"cmp"
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/terms"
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

	// Unfinished is a forgetting that the rules go by, though its records are still there and no job is at work.
	Unfinished Point `json:"unfinished,omitzero"`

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
	if f, err := k.Horizon(ctx); err != nil {
		return s, err
	} else if f.Through > base.Through && !k.Bus.Archive.IsClaimed(c) {
		s.Unfinished = Point{f.Through, f.Before}
	}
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
	if fault := k.look(checking, k.Bus.Archive.Check); fault != nil {
		s.Fault = fault.Error()
	}
	return s, cmp.Or(err1, err2, err3)
}

// Verify reads every file of the archive, and returns the fault of the first that has one.
func (k *Keeper) Verify(ctx context.Context) error { return k.look(ctx, k.Bus.Archive.Verify) }

// look looks again if a job may have replaced the file that a fault is in.
func (k *Keeper) look(ctx context.Context, at func(context.Context, *bus.Catalogue) error) (fault error) {
	for revision := uint64(0); ; {
		c, err := k.Bus.Archive.Catalogue(context.WithoutCancel(ctx))
		if err != nil || fault != nil && c.Revision == revision {
			return cmp.Or(fault, err)
		}
		if fault, revision = at(ctx, c), c.Revision; fault == nil || ctx.Err() != nil {
			return fault
		}
	}
}

// Horizon returns the one that the rules go by, which is zero if nothing is forgotten.
func (k *Keeper) Horizon(ctx context.Context) (terms.Horizon, error) {
	_, fact, err := k.Bus.Messages.LastFact(ctx, k.Bus.ControlSubject("0", "forgetting"))
	f, _ := fact.Body.(events.Forgetting)
	return terms.Horizon{Through: f.Through, Before: f.Before}, err
}

// Cull returns what has outlived the newest horizon. While that forgetting is unfinished, it spares nothing.
func (k *Keeper) Cull(ctx context.Context, h terms.Horizon) (terms.Cull, error) {
	c, err := k.Bus.Archive.Catalogue(ctx)
	if err != nil || h.Through > c.Forgotten(events.StreamMessages) {
		return terms.Cull{Horizon: h}, err
	}
	preface, err := snapshot.PrefaceOf(snapshot.Fetch(ctx, k.Bus.Archive, c.Base))
	return preface.Cull, err
}
