package bus

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// The server keeps a stream in blocks of this size, and deletes one only once it is empty.
	blockBytes = 8 << 20
	// To overwrite one record it writes the whole block, with the stream locked. So that is only
	// for segments of so few messages: a quiet system's, whose block would be the longest in going.
	maxOverwritten = 500
	deletesAtOnce  = 8
)

// isOverwritten reports whether a segment's records leave nothing in the server's files.
func (s Segment) isOverwritten() bool {
	return s.Stream == messages && !s.Forgotten && s.Last-s.First < maxOverwritten
}

// Archivable returns the streams whose old records may leave JetStream, by their
// names under the default prefix.
func Archivable() []string { return []string{messages, commitments, attestations, Checkpoints} }

// MarkArchived stops programs that know no archive from opening the streams.
func (b *Bus) MarkArchived(ctx context.Context) error {
	return b.Messages.reconfigure(ctx, markFormat(archivedFormat))
}

// Trim removes from JetStream what the catalogue has archived.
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
	state, err := s.state(ctx)
	if err != nil {
		return err
	}
	for _, part := range c.Segments[s.role] {
		switch first := max(part.First, state.FirstSeq); {
		case first > part.Last:
		case part.isOverwritten():
			err = s.overwriteEach(ctx, first, part.Last)
		case s.handle.CachedInfo().Config.DenyPurge: // The server never takes that back.
			err = s.deleteEach(ctx, first, part.Last)
		default:
			_, err = retryDuringElection(ctx, s, func(ctx context.Context) (struct{}, error) {
				return struct{}{}, s.handle.Purge(ctx, jetstream.WithPurgeSequence(part.Last+1))
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// overwriteEach leaves the stream to others for half of the time.
func (s *Stream) overwriteEach(ctx context.Context, first, last uint64) error {
	for seq := first; seq <= last; seq++ {
		began := time.Now()
		if err := s.Erase(ctx, seq); err != nil {
			return err
		}
		time.Sleep(time.Since(began))
	}
	return nil
}

func (s *Stream) deleteEach(ctx context.Context, first, last uint64) error {
	deleting, running := errgroup.WithContext(ctx)
	deleting.SetLimit(deletesAtOnce)
	for seq := first; seq <= last && running.Err() == nil; seq++ {
		deleting.Go(func() error {
			_, err := retryDuringElection(running, s, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.handle.DeleteMsg(ctx, seq) })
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

// MayLinger reports whether a record of MESSAGES is archived, but not overwritten, and so
// lately that its bytes may be in the stream's oldest block, where nothing can erase them.
func (a *Archive) MayLinger(ctx context.Context, seq uint64) (bool, error) {
	c, err := a.Catalogue(ctx)
	if err != nil || seq > c.Archived(messages) {
		return false, err
	}
	after := 0
	for _, part := range slices.Backward(c.Segments[messages]) {
		if part.Forgotten || part.First <= seq && part.isOverwritten() {
			// The one after what is forgotten may be the rest of a larger.
			forgotten := c.Forgotten(messages)
			return forgotten > 0 && part.First <= forgotten+1, nil
		}
		index, err := a.readIndex(ctx, part)
		if err != nil {
			return false, err
		}
		for _, frame := range slices.Backward(index.Frames) {
			if frame.First <= seq {
				return true, nil
			}
			if after += frame.Bytes; after >= blockBytes {
				return false, nil
			}
		}
	}
	return true, nil
}
