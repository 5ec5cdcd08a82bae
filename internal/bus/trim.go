package bus

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// The server deletes a block of 8 MiB once it is empty, and writes it anew if a purge
	// leaves it under half full. So up to this much of what was removed stays in its files.
	leftInBlockBytes = 4 << 20
	deletesAtOnce    = 8
)

// Archivable returns the streams whose old records may leave JetStream, by their
// names under the default prefix.
func Archivable() []string { return []string{messages, commitments, attestations, Checkpoints} }

// MarkArchived stops programs that know no archive from opening the streams.
func (b *Bus) MarkArchived(ctx context.Context) error {
	return b.Messages.reconfigure(ctx, markFormat(archivedFormat))
}

// Trim removes from JetStream what the catalogue has archived. No message's text is
// then left in the server's blocks, where a redaction could not reach it.
func (c *Claim) Trim(ctx context.Context) error {
	trimming, ctx := errgroup.WithContext(ctx)
	for _, name := range Archivable() {
		trimming.Go(func() error {
			if err := c.trim(ctx, c.archive.bus.Stream(name)); err != nil {
				return fmt.Errorf("remove from %s what is archived: %w", name, err)
			}
			return nil
		})
	}
	return trimming.Wait()
}

func (c *Claim) trim(ctx context.Context, s *Stream) error {
	last, hasText := c.Archived(s.role), s == c.archive.bus.Messages
	state, err := s.state(ctx)
	switch {
	case err != nil || last == 0:
		return err
	case s.handle.CachedInfo().Config.DenyPurge: // The server never takes that back.
		return s.deleteEach(ctx, state.FirstSeq, last, hasText)
	case hasText && state.FirstSeq <= last:
		tail, err := c.tailOf(ctx, s)
		if err == nil {
			err = s.purgeBefore(ctx, tail)
		}
		if err == nil {
			err = s.deleteEach(ctx, max(tail, state.FirstSeq), last, true)
		}
		if err != nil {
			return err
		}
	}
	return s.purgeBefore(ctx, last+1)
}

// tailOf returns where the last [leftInBlockBytes] of a stream's archived records begin.
func (c *Claim) tailOf(ctx context.Context, s *Stream) (first uint64, _ error) {
	bytes := 0
	for _, part := range slices.Backward(c.Segments[s.role]) {
		if part.Forgotten {
			break
		}
		index, err := c.archive.readIndex(ctx, part)
		if err != nil {
			return 0, err
		}
		for _, frame := range slices.Backward(index.Frames) {
			if bytes += frame.Bytes; bytes >= leftInBlockBytes {
				return frame.First, nil
			}
		}
	}
	return 1, nil
}

func (s *Stream) purgeBefore(ctx context.Context, seq uint64) error {
	if seq <= 1 {
		return nil // The server takes that for a purge of everything.
	}
	_, err := retryDuringElection(ctx, s, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.handle.Purge(ctx, jetstream.WithPurgeSequence(seq))
	})
	return err
}

func (s *Stream) deleteEach(ctx context.Context, first, last uint64, overwrite bool) error {
	remove := s.handle.DeleteMsg
	if overwrite {
		remove = s.handle.SecureDeleteMsg
	}
	deleting, running := errgroup.WithContext(ctx)
	deleting.SetLimit(deletesAtOnce)
	for seq := first; seq <= last && running.Err() == nil; seq++ {
		deleting.Go(func() error {
			_, err := retryDuringElection(running, s, func(ctx context.Context) (struct{}, error) { return struct{}{}, remove(ctx, seq) })
			if err != nil {
				return s.Erase(running, seq) // It may have been gone already.
			}
			return nil
		})
	}
	if err := deleting.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
