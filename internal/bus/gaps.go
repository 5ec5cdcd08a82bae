package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A GapError says that a stream has lost records, which no redaction accounts for.
type GapError struct {
	Stream string
	First  uint64 // The sequence of the first.
	Count  uint64
}

func (e *GapError) Error() string {
	others := ""
	if e.Count > 1 {
		others = fmt.Sprintf(", nor for %d more", e.Count-1)
	}
	return fmt.Sprintf("record %d of %s is gone, and no redaction accounts for it%s; restore the streams from a backup", e.First, e.Stream, others)
}

// RedactionSubject returns where the redaction of a record is stored. Either of
// the partition and the sequence may be "*".
func (b *Bus) RedactionSubject(partition, stream, seq string) string {
	return b.ControlSubject(partition, "redaction", stream, seq)
}

// redacted returns the sequences of a stream that a redaction names, in order.
func (b *Bus) redacted(ctx context.Context, stream string) ([]uint64, error) {
	filter := b.RedactionSubject("*", stream, "*")
	recent, err1 := b.Messages.subjectsByNumber(ctx, filter)
	copied, err2 := b.Archive.Stream.subjectsByNumber(ctx, b.Archive.standingSubject(filter))
	maps.Copy(recent, copied)
	return slices.Sorted(maps.Keys(recent)), cmp.Or(err1, err2)
}

// subjectsByNumber returns the subjects in JetStream that match filter, by the number that ends each.
func (s *Stream) subjectsByNumber(ctx context.Context, filter string) (map[uint64]string, error) {
	state, err := s.state(ctx, jetstream.WithSubjectFilter(filter))
	subjects := map[uint64]string{}
	for subject := range state.Subjects {
		seq, _ := strconv.ParseUint(subject[strings.LastIndexByte(subject, '.')+1:], 10, 64)
		subjects[seq] = subject
	}
	return subjects, err
}

// gone yields the sequences that neither JetStream nor the archive has a place for.
func (s *Stream) gone(ctx context.Context, state jetstream.StreamState) (iter.Seq[uint64], *Catalogue, error) {
	// A record is archived before it leaves, so the catalogue is read after the state.
	c, err := s.catalogue(ctx)
	archived := c.Archived(s.role)
	return func(yield func(uint64) bool) {
		for seq := archived + 1; seq < state.FirstSeq; seq++ {
			if !yield(seq) {
				return
			}
		}
		for _, seq := range state.Deleted {
			if seq > archived && !yield(seq) {
				return
			}
		}
	}, c, err
}

// Erased returns how many of the stream's records are redacted, forgotten or lost.
func (s *Stream) Erased(ctx context.Context) (count uint64, _ error) {
	state, err := retryDuringElection(ctx, s, func(ctx context.Context) (jetstream.StreamState, error) { return s.state(ctx) })
	if err == nil && state.NumDeleted > 0 {
		state, err = s.state(ctx, jetstream.WithDeletedDetails(true))
	}
	if err != nil {
		return 0, err
	}
	gone, c, err := s.gone(ctx, state)
	if err != nil {
		return 0, err
	}
	for range gone {
		count++
	}
	for _, part := range c.Segments[s.role] {
		count += part.Last + 1 - part.First - part.Count
	}
	return count, nil
}

// CheckWhole returns a [*GapError] if JetStream has lost a record that is not archived.
// While no more have gone since the last call, it costs what [Stream.End] does.
func (s *Stream) CheckWhole(ctx context.Context) error {
	state, err := retryDuringElection(ctx, s, func(ctx context.Context) (jetstream.StreamState, error) { return s.state(ctx) })
	if err != nil || state.LastSeq-state.Msgs == s.accounted.Load() {
		return err
	}
	if state, err = s.state(ctx, jetstream.WithDeletedDetails(true)); err != nil {
		return err
	}
	gone, _, err := s.gone(ctx, state)
	// A redaction is stored before its record is erased, so these are read second.
	var redacted []uint64
	if err == nil && s.redacted != nil {
		redacted, err = s.redacted(ctx)
	}
	if err != nil {
		return err
	}
	gap := &GapError{Stream: s.Name}
	for seq := range gone {
		if _, ok := slices.BinarySearch(redacted, seq); !ok {
			gap.First, gap.Count = cmp.Or(gap.First, seq), gap.Count+1
		}
	}
	if gap.Count > 0 {
		return gap
	}
	s.accounted.Store(state.LastSeq - state.Msgs)
	return nil
}

// GetStored is [Stream.Get] for a record that is known to have been stored. It returns
// [ErrNoRecord] only for one that is redacted or forgotten, and for one that is lost a [*GapError].
func (s *Stream) GetStored(ctx context.Context, seq uint64) (Record, error) {
	r, err := s.Get(ctx, seq)
	if errors.Is(err, ErrNoRecord) && s.Copies > 1 {
		// The leader may be behind the follower that delivered it.
		if _, reached, err := s.Reaches(ctx, seq); !reached {
			return r, cmp.Or(err, fmt.Errorf("read record %d of %s: %w", seq, s.Name, errShort))
		}
		r, err = s.Get(ctx, seq)
	}
	if errors.Is(err, ErrNoRecord) {
		err = cmp.Or(s.CheckWhole(ctx), err)
	}
	return r, err
}

// CheckWhole is [Stream.CheckWhole] for every stream.
func (b *Bus) CheckWhole(ctx context.Context) error {
	for _, s := range b.Streams() {
		if err := s.CheckWhole(ctx); err != nil {
			return err
		}
	}
	return nil
}
