package bundle

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// A Plan says what goes into a bundle. With only a header, that is every record.
type Plan struct {
	Header
	Packed bool // The bundle is of [PackedType].
	// Start is where its records begin, and if it says so, where they end. Cover
	// gives the hashes that stand for the others.
	Start *State
	Cover func(ctx context.Context, stream string, first uint64, ends []uint64) ([]proof.Subtree, error)
	// Check is a later snapshot, for the reader to hold to the records.
	Check *State
	// Brief leaves out the checkpoints from before the start.
	Brief bool
}

// A State is a snapshot for a bundle.
type State struct {
	snapshot.Signed
	Lines snapshot.Lines
}

// A writer writes one bundle.
type writer struct {
	LeafReader
	Plan
	out   *bufio.Writer
	needs []uint64 // The start's.
	// sizes has, by stream, that of each checkpoint.
	sizes map[string][]uint64
}

// Write streams a bundle of the record up to the newest checkpoint; or, if the header says
// that the newest records are unsigned, of all of it. A record that is gone is left out, for
// the reader to notice. If the archive cannot be read, the last line says so.
func (s LeafReader) Write(ctx context.Context, out io.Writer, plan Plan) error {
	w := &writer{LeafReader: s, Plan: plan, out: bufio.NewWriterSize(out, 64<<10), sizes: map[string][]uint64{}}
	err := w.writeAll(ctx)
	if fault, ok := errors.AsType[*bus.ArchiveError](err); ok {
		_ = w.write(Line{Unreadable: &Unreadable{fault.Missing, fault.Damaged, fault.Error()}}) // The buffer keeps its failure.
	} else if errors.Is(err, snapshot.ErrNotSigned) {
		_ = w.write(Line{Unreadable: &Unreadable{Damaged: true, Detail: err.Error()}})
	}
	return errors.Join(err, w.out.Flush())
}

func (w *writer) write(line Line) error {
	if w.Packed && line.Record != nil {
		_, err := w.out.Write(appendPacked(w.out.AvailableBuffer(), line.Record))
		return err
	}
	if err := json.MarshalWrite(w.out, line); err != nil {
		return err
	}
	return w.out.WriteByte('\n')
}

func (w *writer) writeAll(ctx context.Context) (err error) {
	if w.Format, err = w.format(ctx); err != nil {
		return err
	}
	if err := w.write(Line{Header: &w.Header}); err != nil {
		return err
	}
	ends, err := w.writeCheckpoints(ctx)
	if err == nil && w.Unsigned != "" {
		ends, err = w.Ends(ctx)
	}
	if err = cmp.Or(err, w.writeState(w.Start, true), w.writeState(w.Check, false)); err != nil {
		return err
	}
	for _, stream := range proof.Streams {
		if err := w.writeStream(ctx, stream, ends); err != nil {
			return err
		}
	}
	return w.write(Line{End: true})
}

// format returns the oldest that can hold the record.
func (w *writer) format(ctx context.Context) (string, error) {
	versions, err1 := w.Bus.Refusals.Versions(ctx) // An upgrade starts there.
	catalogue, err2 := w.Bus.Archive.Catalogue(ctx)
	switch err := cmp.Or(err1, err2); {
	case w.Start != nil || len(catalogue.Places) > 0:
		return archivedFormat, err
	case versions.Latest() > events.Rules1:
		return upgradedFormat, err
	default:
		return format, err
	}
}

// writeCheckpoints returns how far the last of them reaches in each stream.
func (w *writer) writeCheckpoints(ctx context.Context) (ends map[string]uint64, err error) {
	from, err := w.Bus.Checkpoints.Oldest(ctx)
	if err == nil && w.Brief {
		var before uint64
		before, err = w.Bus.Checkpoints.LastBefore(ctx, w.Start.Time)
		from = max(from, before)
	}
	if err != nil {
		return nil, err
	}
	ends = map[string]uint64{}
	var last events.Checkpoint
	err = w.Bus.Checkpoints.Facts(ctx, ">", from, func(_ uint64, f events.Fact) {
		last, _ = f.Body.(events.Checkpoint)
		_ = w.write(Line{Checkpoint: &last}) // The buffer keeps its failure for the next write.
		for stream, size := range proof.Sizes(last) {
			w.sizes[stream] = append(w.sizes[stream], size)
		}
	})
	heads, _ := proof.Open(last, last.Key) // If it is not valid, the reader will say so.
	for stream, head := range heads {
		ends[stream] = uint64(head.Size)
	}
	return ends, err
}

func (w *writer) writeState(s *State, isStart bool) error {
	if s == nil {
		return nil
	}
	if err := w.write(Line{Snapshot: &Snapshot{s.Statement, isStart}}); err != nil {
		return err
	}
	for line, err := range s.Lines {
		if err == nil {
			err = w.write(Line{State: &line})
		}
		if err != nil {
			return err
		}
		if isStart && line.Preface != nil {
			w.needs = line.Preface.Needs
		}
	}
	return nil
}

// span returns the sequences of a stream that the bundle has one by one.
func (w *writer) span(stream string, ends map[string]uint64) (first, last uint64) {
	first, last = 1, ends[stream]
	if w.Start != nil {
		first += w.Start.Covered[stream]
	}
	if w.Start != nil && w.Start.End != nil {
		last = min(last, max(w.Start.End.Last[stream], first-1))
	}
	return first, last
}

func (w *writer) writeStream(ctx context.Context, stream string, ends map[string]uint64) (err error) {
	var strays map[uint64]proof.Record
	if stream == events.StreamMessages && w.Start != nil {
		if strays, err = w.outsideSpan(ctx, ends); err != nil {
			return err
		}
	}
	first, last := w.span(stream, ends)
	if err := w.writeHashes(ctx, stream, 1, first-1, strays); err != nil {
		return err
	}
	for leaf, err := range w.Leaves(ctx, stream, first, last) {
		if err == nil && !w.Opens(leaf.Envelope) {
			leaf = leaf.Closed()
		}
		if err == nil {
			err = w.write(Line{Record: &leaf})
		}
		if err != nil && !errors.Is(err, bus.ErrNoRecord) {
			return err
		}
	}
	return w.writeHashes(ctx, stream, max(last+1, first), ends[stream], strays)
}

// outsideSpan returns the records of MESSAGES that those in the span cannot be checked without:
// the version of the rules, selected requests that were live at the start, and redactions.
func (w *writer) outsideSpan(ctx context.Context, ends map[string]uint64) (map[uint64]proof.Record, error) {
	found := map[uint64]proof.Record{}
	add := func(seq uint64) error {
		leaf, err := w.Get(ctx, events.StreamMessages, seq)
		if err == nil && w.Opens(leaf.Envelope) {
			found[seq] = leaf
		}
		if errors.Is(err, bus.ErrNoRecord) {
			return nil // What rests on it is taken as recorded.
		}
		return err
	}
	for _, seq := range w.needs {
		if err := add(seq); err != nil {
			return nil, err
		}
	}
	var controls []uint64
	err1 := w.Bus.Messages.Facts(ctx, w.Bus.ControlSubject("0", "upgrade"), 1, func(seq uint64, _ events.Fact) { controls = append(controls, seq) })
	err2 := w.Bus.Messages.Facts(ctx, w.Bus.RedactionSubject("*", "*", "*"), 1, func(seq uint64, f events.Fact) {
		r, _ := f.Body.(events.Redaction)
		first, last := w.span(r.Stream, ends)
		if _, needed := found[r.Seq]; needed && r.Stream == events.StreamMessages || first <= r.Seq && r.Seq <= last {
			controls = append(controls, seq)
		}
	})
	err := cmp.Or(err1, err2)
	for _, seq := range controls {
		err = cmp.Or(err, add(seq))
	}
	return found, err
}

// writeHashes writes what stands for a range of a stream, and in their places those of some records that are in it.
func (w *writer) writeHashes(ctx context.Context, stream string, first, last uint64, records map[uint64]proof.Record) error {
	if first > last {
		return nil
	}
	ends := append(slices.Clone(w.sizes[stream]), last)
	for seq := range maps.Keys(records) {
		ends = append(ends, seq-1, seq)
	}
	ends = slices.DeleteFunc(ends, func(end uint64) bool { return end < first || end > last })
	slices.Sort(ends)
	cover, err := w.Cover(ctx, stream, first, slices.Compact(ends))
	for _, s := range cover {
		line := Line{Hashes: &Hashes{stream, s}}
		if leaf, ok := records[s.First]; ok {
			line = Line{Record: &leaf}
		}
		err = cmp.Or(err, w.write(line))
	}
	return err
}
