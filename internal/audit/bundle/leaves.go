package bundle

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
)

// A LeafReader reads a bus's records as leaves.
type LeafReader struct {
	Bus  *bus.Bus
	Salt []byte
}

// NewLeafReader reads the salt that blinds the leaves.
func NewLeafReader(ctx context.Context, b *bus.Bus) (LeafReader, error) {
	salt, err := b.Salt(ctx)
	return LeafReader{b, salt}, err
}

// Ends returns the last sequence of each stream. The server answers this only
// between writes, so each is on disk and at the end of a batch. The streams are
// asked last first, so whatever is within the ends has its input within them too.
func (s LeafReader) Ends(ctx context.Context) (map[string]uint64, error) {
	ends := map[string]uint64{}
	for _, name := range slices.Backward(proof.Streams) {
		last, err := s.Bus.Stream(name).Last(ctx, ">")
		if err != nil && !errors.Is(err, bus.ErrNoRecord) {
			return nil, err
		}
		ends[name] = last.Seq
	}
	return ends, nil
}

// Get returns a record's leaf: open, or closed if it was redacted. For a record
// that is gone without a redaction it returns [bus.ErrNoRecord].
func (s LeafReader) Get(ctx context.Context, stream string, seq uint64) (proof.Record, error) {
	r, err := s.Bus.Stream(stream).Get(ctx, seq)
	if err == nil {
		rules, err := s.Bus.Stream(stream).RulesAt(ctx, seq)
		return Leaf(stream, r, rules, proof.NewBlinder(s.Salt)), err
	}
	if errors.Is(err, bus.ErrNoRecord) && !errors.Is(err, bus.ErrForgotten) {
		r, err = s.Bus.Messages.Last(ctx, s.Bus.RedactionSubject("*", stream, fmt.Sprint(seq)))
	}
	if err != nil {
		return proof.Record{}, fmt.Errorf("record %d of %s: %w", seq, stream, err)
	}
	f, _ := r.Fact()
	redaction, _ := f.Body.(events.Redaction)
	return ErasedLeaf(redaction)
}

// Leaves yields a leaf for each sequence from one to another, which must be stored
// already. It goes on after a [bus.ErrNoRecord], and ends after any other error.
func (s LeafReader) Leaves(ctx context.Context, stream string, from, to uint64) iter.Seq2[proof.Record, error] {
	return s.LeavesOf(ctx, stream, s.Bus.Stream(stream).Read(ctx, ">", from), from, to)
}

// LeavesOf is [LeafReader.Leaves] for records that are read in some other way.
func (s LeafReader) LeavesOf(ctx context.Context, stream string, records iter.Seq2[bus.Record, error], from, to uint64) iter.Seq2[proof.Record, error] {
	return func(yield func(proof.Record, error) bool) {
		next, blinder := from, proof.NewBlinder(s.Salt)
		// fill yields what the stream lacks, up to a sequence.
		fill := func(before uint64) bool {
			for ; next < min(before, to+1); next++ {
				if leaf, err := s.Get(ctx, stream, next); !yield(leaf, err) || err != nil && !errors.Is(err, bus.ErrNoRecord) {
					return false
				}
			}
			return next <= to
		}
		if from > to {
			return
		}
		// They are read afresh, so that nothing is ever hashed under rules that are out of date.
		versions, err := s.Bus.Stream(stream).Versions(ctx)
		if err != nil {
			yield(proof.Record{}, err)
			return
		}
		for r, err := range records {
			if err != nil {
				yield(proof.Record{}, err)
				return
			}
			if !fill(r.Seq) || !yield(Leaf(stream, r, versions.At(r.Seq), blinder), nil) {
				return
			}
			next++
		}
		fill(to + 1)
	}
}

// Delivered yields the leaves of what [bus.Stream.TakeDelivered] returns. Each is good only until the next. An error ends it.
func (s LeafReader) Delivered(ctx context.Context, stream string, from, to uint64) iter.Seq2[proof.Record, error] {
	return func(yield func(proof.Record, error) bool) {
		records := s.Bus.Stream(stream).TakeDelivered(ctx, from, to)
		if len(records) == 0 {
			return
		}
		versions, err := s.Bus.Stream(stream).Versions(ctx)
		if err != nil {
			yield(proof.Record{}, err)
			return
		}
		blinder := proof.NewBlinder(s.Salt)
		var payload []byte
		for _, r := range records {
			payload = appendPayload(payload[:0], r)
			if !yield(blinder.Open(EnvelopeOf(stream, r, versions.At(r.Seq)), payload), nil) {
				return
			}
		}
	}
}

// LastCheckpoint returns the newest checkpoint and its sequence, or zeros.
func LastCheckpoint(ctx context.Context, b *bus.Bus) (c events.Checkpoint, seq uint64, err error) {
	r, f, err := b.Checkpoints.LastFact(ctx, ">")
	c, _ = f.Body.(events.Checkpoint)
	return c, r.Seq, err
}
