package bus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/internal/bus/segment"
)

// This file reads the part of a stream that has left JetStream.

// ErrForgotten says that records have been deleted for good, by `keepword forget`.
var ErrForgotten = errors.New("it has been forgotten")

// errArchived says that a reader's next record has left JetStream. Another reader finds it.
var errArchived = errors.New("its next record has been archived")

// findTime bounds the reading of one record. A place that takes longer is not asked for a while,
// so that a page of old messages fails once and not for each.
const findTime = 5 * time.Second

var errHung = errors.New("it does not answer")

func recordOf(r segment.Record) Record {
	return Record{Seq: r.Seq, Time: r.Time, Subject: r.Subject, Header: r.Header, Data: r.Data, more: true}
}

func (r Record) stored() segment.Record {
	return segment.Record{Seq: r.Seq, Time: r.Time, Subject: r.Subject, Header: r.Header, Data: r.Data}
}

func (a *Archive) readPart(ctx context.Context, f File, part segment.Part) ([]byte, error) {
	var packed bytes.Buffer
	err := a.copyPart(ctx, &packed, f, part.Offset, part.Size)
	return packed.Bytes(), err
}

func (a *Archive) readIndex(ctx context.Context, s Segment) (x segment.Index, _ error) {
	packed, err := a.readPart(ctx, s.File, s.Index)
	if err == nil {
		x, err = segment.ReadIndex(s.Index, packed)
	}
	return x, a.fault(s.File, err)
}

func (a *Archive) readFrame(ctx context.Context, s Segment, frame segment.Frame) (records []segment.Record, _ error) {
	packed, err := a.readPart(ctx, s.File, frame.Part)
	if err == nil {
		records, err = frame.Records(packed)
	}
	return records, a.fault(s.File, err)
}

// Records yields a segment's, from a sequence on, as its file has them now. An error ends it.
func (a *Archive) Records(ctx context.Context, s Segment, from uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		index, err := a.readIndex(ctx, s)
		for _, frame := range index.From(from) {
			var records []segment.Record
			if records, err = a.readFrame(ctx, s, frame); err != nil {
				break
			}
			for _, r := range records {
				if r.Seq >= from && !yield(recordOf(r), nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Record{}, err)
		}
	}
}

// find returns a segment's record at seq.
func (a *Archive) find(ctx context.Context, s Segment, seq uint64) (Record, error) {
	if fault := a.hung.Load(); fault != nil && fault.Place == a.Path(s.Place) {
		return Record{}, fault
	}
	ctx, cancel := context.WithTimeoutCause(ctx, findTime, errHung)
	defer cancel()
	index, err := a.indexes.get(s.Index.SHA256, func() (segment.Index, error) { return a.readIndex(ctx, s) })
	var records []segment.Record
	if frames := index.From(seq); len(frames) > 0 {
		records, err = a.frames.get(frames[0].SHA256, func() ([]segment.Record, error) { return a.readFrame(ctx, s, frames[0]) })
	}
	i, found := slices.BinarySearchFunc(records, seq, func(r segment.Record, seq uint64) int { return cmp.Compare(r.Seq, seq) })
	switch {
	case err != nil && errors.Is(context.Cause(ctx), errHung):
		fault := &ArchiveError{File: File{Place: a.Path(s.Place)}, cause: errHung}
		a.hung.Store(fault)
		time.AfterFunc(2*findTime, func() { a.hung.CompareAndSwap(fault, nil) })
		return Record{}, fault
	case err != nil:
		return Record{}, err
	case found:
		return recordOf(records[i]), nil
	case s.Forgotten:
		return Record{}, fmt.Errorf("read record %d of %s: %w: %w", seq, s.Stream, ErrNoRecord, ErrForgotten)
	}
	return Record{}, fmt.Errorf("read stream %s: %w", s.Stream, ErrNoRecord)
}

// catalogue returns the archive's, which is empty for a stream that is never archived.
func (s *Stream) catalogue(ctx context.Context) (*Catalogue, error) {
	if s.archive == nil {
		return new(Catalogue), nil
	}
	return s.archive.Catalogue(ctx)
}

// Oldest returns the first sequence that is not forgotten.
func (s *Stream) Oldest(ctx context.Context) (uint64, error) {
	c, err := s.catalogue(ctx)
	return c.Forgotten(s.role) + 1, err
}

// wasReplaced reports whether err may only mean that a file has been replaced since c was read.
func (s *Stream) wasReplaced(ctx context.Context, c *Catalogue, err error) bool {
	if fault, ok := errors.AsType[*ArchiveError](err); !ok || !fault.Missing {
		return false
	}
	now, err := s.catalogue(ctx)
	return err == nil && now.Revision != c.Revision
}

// getArchived is [Stream.Get] for a record that JetStream does not have.
func (s *Stream) getArchived(ctx context.Context, seq uint64) (Record, error) {
	for {
		c, err := s.catalogue(ctx)
		if err != nil || seq == 0 || seq > c.Archived(s.role) {
			return Record{}, cmp.Or(err, fmt.Errorf("read stream %s: %w", s.Name, ErrNoRecord))
		}
		if s == s.archive.bus.Messages {
			if r, err := s.archive.lastCopy(ctx, s.archive.neededSubject(fmt.Sprint(seq))); !errors.Is(err, ErrNoRecord) {
				return r, err
			}
		}
		if r, err := s.archive.find(ctx, c.From(s.role, seq)[0], seq); !s.wasReplaced(ctx, c, err) {
			return r, err
		}
	}
}

// readArchived yields the records that match filter, from one sequence to another that
// c has archived. From 0 it yields what was spared of the forgotten, and from any
// other sequence that is forgotten it fails with [ErrForgotten].
func (s *Stream) readArchived(ctx context.Context, c *Catalogue, filter string, from, to uint64) iter.Seq2[Record, error] {
	if isStanding(filter) {
		return s.archive.readStanding(ctx, filter, from, to)
	}
	return func(yield func(Record, error) bool) {
		if from > 0 && from <= c.Forgotten(s.role) {
			yield(Record{}, fmt.Errorf("read %s from record %d: %w", s.Name, from, ErrForgotten))
			return
		}
		for _, part := range c.From(s.role, from) {
			for r, err := range s.archive.Records(ctx, part, from) {
				switch {
				case s.wasReplaced(ctx, c, err):
					s.readArchived(ctx, s.archive.catalogue.Load(), filter, from, to)(yield)
					return
				case err != nil:
					yield(r, err)
					return
				case r.Seq > to || matches(filter, r.Subject) && !yield(r, nil):
					return
				case !part.Forgotten:
					from = r.Seq + 1
				}
			}
		}
	}
}

// checkNotArchived returns [errArchived] if a sequence may have left JetStream.
func (s *Stream) checkNotArchived(ctx context.Context, seq uint64) error {
	c, err := s.catalogue(ctx)
	if err == nil && seq <= c.Archived(s.role) {
		return errArchived
	}
	return err
}

// matches reports whether a subject is one of a NATS filter's.
func matches(filter, subject string) bool {
	for want := range strings.SplitSeq(filter, ".") {
		token, rest, _ := strings.Cut(subject, ".")
		if want == ">" {
			return subject != ""
		}
		if token == "" || want != "*" && want != token {
			return false
		}
		subject = rest
	}
	return subject == ""
}
