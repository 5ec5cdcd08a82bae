package retention

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// dropRecords takes what is behind a base out of the catalogue, in one change. In its place go
// the records that are spared, and enough hashes to prove those and every checkpoint.
func (j *job) dropRecords(ctx context.Context, s snapshots) error {
	through := maps.Clone(s.at.Covered)
	sizes, checkpoints, err := j.checkpointsWithin(ctx, through)
	if err != nil {
		return err
	}
	through[bus.Checkpoints] = checkpoints
	if _, err := j.archiveThrough(ctx, through); err != nil {
		return err
	}
	heads, err := j.sign(ctx)
	if err != nil {
		return err
	}
	change := bus.Change{Base: s.base, Snapshot: s.newest}
	for _, stream := range bus.Archivable() {
		if through[stream] <= j.Forgotten(stream) {
			continue
		}
		segments, spared, err := j.split(ctx, stream, through[stream], s)
		change.Segments = append(change.Segments, segments...)
		if err == nil && stream != bus.Checkpoints {
			var hashes bus.Hashes
			hashes, err = j.writeHashes(ctx, heads[stream], through[stream], append(sizes[stream], spared...))
			change.Hashes = append(change.Hashes, hashes)
		}
		if err != nil {
			return err
		}
	}
	return j.Commit(ctx, change)
}

// checkpointsWithin returns the sizes of the checkpoints, by stream, and the sequence up
// to which they cover nothing past some others. The last of all is never among those.
func (j *job) checkpointsWithin(ctx context.Context, through map[string]uint64) (sizes map[string][]uint64, last uint64, err error) {
	sizes, last = map[string][]uint64{}, j.Forgotten(bus.Checkpoints)
	end := last
	err = j.Bus.Checkpoints.Facts(ctx, ">", last+1, func(seq uint64, f events.Fact) {
		c, _ := f.Body.(events.Checkpoint)
		within := true
		for stream, size := range proof.Sizes(c) {
			if limit, goes := through[stream]; goes && size <= limit {
				sizes[stream] = append(sizes[stream], size)
			} else if goes {
				within = false
			}
		}
		if end = seq; within && last == seq-1 {
			last = seq
		}
	})
	return sizes, min(last, end-1), err
}

// split returns the segments that take the place of those up to a sequence: one with what is
// spared, and one with the rest of the last. It also returns where each spared record begins and ends.
func (j *job) split(ctx context.Context, stream string, through uint64, s snapshots) (segments []bus.Segment, edges []uint64, _ error) {
	var old iter.Seq2[bus.Record, error] = func(yield func(bus.Record, error) bool) {
		for r, err := range j.Bus.Stream(stream).Read(ctx, ">", 0) {
			if err == nil && r.Seq > through {
				return
			}
			spares := false
			if err == nil {
				spares, err = j.spares(ctx, stream, r, s)
			}
			if spares {
				edges = append(edges, r.Seq-1, r.Seq)
			}
			if (spares || err != nil) && !yield(r, err) {
				return
			}
		}
	}
	spared, err := j.WriteSegment(ctx, bus.Segment{Stream: stream, First: 1, Last: through, Forgotten: true}, old)
	last := j.From(stream, through)[0]
	if err != nil || last.Last == through {
		return []bus.Segment{spared}, edges, err
	}
	rest, err := j.WriteSegment(ctx, bus.Segment{Stream: stream, First: through + 1, Last: last.Last}, j.Bus.Archive.Records(ctx, last, through+1))
	return []bus.Segment{rest, spared}, edges, err
}

// spares reports whether a record outlives its time: as part of work that was live then,
// or as what explains the rest of the record.
func (j *job) spares(ctx context.Context, stream string, r bus.Record, s snapshots) (bool, error) {
	rules, err := j.Bus.Stream(stream).RulesAt(ctx, r.Seq)
	e := bundle.EnvelopeOf(stream, r, rules)
	first, live := s.spared[events.Ref{Channel: e.Channel, CorrelationID: e.CorrelationID}]
	switch {
	case stream != events.StreamMessages && live:
		f, err := r.Fact()
		return f.Cause.Seq >= first, err
	case stream != events.StreamMessages:
		return false, err
	case e.Kind == "redaction": // What it names in the ledgers is never forgotten.
		f, err := r.Fact()
		redaction, _ := f.Body.(events.Redaction)
		return redaction.Stream != events.StreamMessages, err
	case slices.Contains([]string{"upgrade", "forgetting", "hold"}, e.Kind):
		return r.Subject == j.Bus.ControlSubject("0", e.Kind), err
	}
	return live && r.Seq >= first, err
}

// writeHashes stores those that stand for a stream's newly forgotten records, of which one ends at each of some sequences.
func (j *job) writeHashes(ctx context.Context, head proof.Head, last uint64, ends []uint64) (h bus.Hashes, _ error) {
	h = bus.Hashes{Stream: head.Stream, First: j.Forgotten(head.Stream) + 1, Last: last}
	ends = slices.DeleteFunc(append(ends, last), func(end uint64) bool { return end < h.First })
	slices.Sort(ends)
	fine, err := j.cover(ctx, h.Stream, h.First, slices.Compact(ends))
	if err != nil {
		return h, err
	}
	err1 := j.checkSigned(ctx, head, h.First, func(add func(proof.Subtree)) error {
		for _, s := range fine {
			add(s)
		}
		return nil
	})
	coarse, err2 := proof.Hasher(proof.Subtrees(fine).Hash).Cover(h.First, last)
	if err := cmp.Or(err1, err2); err != nil {
		return h, err
	}
	h.Cover = proof.Subtrees(coarse).Pack()
	h.File, err = j.Write(ctx, fmt.Sprintf("%s-%d.hashes", h.Stream, h.First), func(w io.Writer) error { return bundle.WriteHashes(w, fine) })
	return h, err
}
