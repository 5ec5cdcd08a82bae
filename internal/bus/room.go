package bus

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/internal/state/disk"
)

// CheckRoom returns [ErrFull] if so many bytes would eat into the reserve of the
// streams' disk. A disk on another machine is its own server's to watch.
func (b *Bus) CheckRoom(bytes uint64) error { return disk.CheckReserve(b.dir, bytes) }

// KeepReserve has the streams take nothing from agents while there is no room, until
// ctx is done. Their own writes go on, so what was taken is still judged.
func (b *Bus) KeepReserve(ctx context.Context) error {
	var closed bool
	var redo time.Time // When to set the streams again, if they may not be as they should.
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; {
		full := b.CheckRoom(0)
		if closed != (full != nil) {
			closed, redo = full != nil, time.Now()
			if closed {
				b.log.Error().Err(full).Msg("no message is taken")
			} else {
				b.log.Info().Msg("there is room again, and messages are taken")
			}
		}
		if !redo.IsZero() && !time.Now().Before(redo) {
			redo = time.Now().Add(time.Second) // A service that starts meanwhile lets agents in again.
			if err := b.setOpen(ctx, !closed); err != nil {
				b.log.Warn().Err(err).Msg("keeping the disk's reserve")
			} else if !closed {
				redo = time.Time{}
			}
		}
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
	return nil
}

// setOpen adds the agents' subjects to their streams, or takes them away. After a
// stop in between, [Open] puts them back.
func (b *Bus) setOpen(ctx context.Context, open bool) error {
	for _, s := range []*Stream{b.Messages, b.Refusals} {
		err := s.reconfigure(ctx, func(config *jetstream.StreamConfig) bool {
			wasOpen := slices.Contains(config.Subjects, s.agents)
			config.Subjects = slices.DeleteFunc(config.Subjects, func(subject string) bool { return subject == s.agents })
			if open {
				config.Subjects = append(config.Subjects, s.agents)
			}
			return open != wasOpen
		})
		if err != nil {
			return err
		}
	}
	return nil
}
