package bus

import (
	"cmp"
	"context"
	"fmt"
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
func (b *Bus) redacted(ctx context.Context, stream string) (seqs []uint64, _ error) {
	state, err := b.Messages.state(ctx, jetstream.WithSubjectFilter(b.RedactionSubject("*", stream, "*")))
	for subject := range state.Subjects {
		seq, _ := strconv.ParseUint(subject[strings.LastIndexByte(subject, '.')+1:], 10, 64)
		seqs = append(seqs, seq)
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), err
}

// Erased returns how many of the stream's records are gone.
func (s *Stream) Erased(ctx context.Context) (uint64, error) {
	state, err := retryDuringElection(ctx, s, func(ctx context.Context) (jetstream.StreamState, error) { return s.state(ctx) })
	return state.LastSeq - state.Msgs, err
}

// CheckWhole returns a [*GapError] if the stream has lost a record. While no more
// have gone since the last call, it costs what [Stream.End] does.
func (s *Stream) CheckWhole(ctx context.Context) error {
	state, err := retryDuringElection(ctx, s, func(ctx context.Context) (jetstream.StreamState, error) { return s.state(ctx) })
	if err != nil || state.LastSeq-state.Msgs == s.accounted.Load() {
		return err
	}
	if state, err = s.state(ctx, jetstream.WithDeletedDetails(true)); err != nil {
		return err
	}
	// A redaction is stored before its record is erased, so these are read second.
	var redacted []uint64
	if s.redacted != nil {
		if redacted, err = s.redacted(ctx); err != nil {
			return err
		}
	}
	gap := &GapError{Stream: s.Name}
	note := func(seq uint64) {
		if _, ok := slices.BinarySearch(redacted, seq); !ok {
			gap.First, gap.Count = cmp.Or(gap.First, seq), gap.Count+1
		}
	}
	for seq := uint64(1); seq < state.FirstSeq; seq++ {
		note(seq)
	}
	for _, seq := range state.Deleted {
		note(seq)
	}
	if gap.Count > 0 {
		return gap
	}
	s.accounted.Store(state.LastSeq - state.Msgs)
	return nil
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
