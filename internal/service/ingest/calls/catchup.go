package calls

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// timersTime is how long a call waits for a partition that is firing timers, unless it needs that one.
const timersTime = 200 * time.Millisecond

// operatorPartition is the one that suspensions are stored in.
const operatorPartition inbox.Partitions = 1

func partitionOf(channel string) inbox.Partitions { return 1 << bus.PartitionOf(channel) }

// A reach is how far the tracker has come, for one call.
type reach struct {
	end    uint64           // Every partition is decided up to here, but for those that are behind.
	behind inbox.Partitions // These are firing timers.
	whole  uint64           // Every partition is decided up to here.
}

// current returns a partition that is not behind. Each has all the grants.
func (r reach) current() int { return bits.TrailingZeros16(^uint16(r.behind)) }

// A source is what a call reads: the tracker's store, or its draft. The draft is there
// sooner and is in memory, but the tracker waits for each read, and later stages know nothing of it.
type source struct {
	await     func(ctx context.Context, seq uint64) error
	positions func() [bus.Partitions]uint64
}

// catchUp returns once a source has what was stored before the call. A call needs
// that once: whatever comes later is there before the call is notified of it.
func (s *server) catchUp(ctx context.Context, in source, needed inbox.Partitions) (reach, error) {
	end, err := s.services.Bus.Messages.End(ctx)
	if err != nil {
		return reach{}, err
	}
	return s.await(ctx, in, end.Seq, needed)
}

// catchUpWithOperator is catchUp for a call that goes by grants, settings and suspensions, as
// partition 0 has them. It waits for that one's timers only if some such record is behind them.
func (s *server) catchUpWithOperator(ctx context.Context, in source) (reach, error) {
	at, err := s.catchUp(ctx, in, 0)
	if err != nil || at.behind&operatorPartition == 0 {
		return at, err
	}
	b, undecided, changes := s.services.Bus, in.positions()[0]+1, false
	for _, filter := range []string{b.ControlSubject("0"), b.ControlSubject("0", ">")} {
		err = cmp.Or(err, b.Messages.Facts(ctx, filter, undecided, func(_ uint64, f events.Fact) { changes = changes || changesOffers(f.Body) }))
	}
	if err != nil || !changes {
		return at, err
	}
	return s.await(ctx, in, at.end, operatorPartition)
}

func changesOffers(body events.Body) bool {
	switch body := body.(type) {
	case events.Grant, events.Settings, events.Upgrade:
		return true
	case events.Amendment:
		return body.Suspend != "" || body.Resume != ""
	}
	return false
}

// awaitCommitment returns once the draft has a commitment's own partition as far as the others.
func (s *server) awaitCommitment(ctx context.Context, at reach, id uint64) error {
	if at.behind == 0 {
		return nil
	}
	needed := at.behind // It may be yet to open in one of them.
	err := s.tracker.Peek(ctx, func(tx *state.Tx) {
		if c, ok := commitment.Get(tx, id); ok {
			needed &= partitionOf(c.Channel)
		}
	})
	if err == nil && needed != 0 {
		_, err = s.await(ctx, s.draft, at.end, needed)
	}
	return err
}

// await returns once a source has every record up to seq, except perhaps in partitions that are not needed.
func (s *server) await(ctx context.Context, in source, seq uint64, needed inbox.Partitions) (reach, error) {
	if positions := in.positions(); seq > 0 && slices.Min(positions[:]) >= seq {
		return reach{end: seq, whole: seq}, nil
	}
	for wait := timersTime; ; wait = timersTime / 4 {
		waiting, cancel := context.WithTimeout(ctx, wait)
		err := in.await(waiting, seq)
		timedOut := waiting.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !timedOut {
			return reach{end: seq, whole: seq}, err
		}
		r, firing := reach{end: seq, whole: seq}, s.feed.firingPartitions()
		for partition, position := range in.positions() {
			if position < seq {
				r.behind, r.whole = r.behind|1<<partition, min(r.whole, position)
			}
		}
		if r.behind&^firing == 0 && r.behind&needed == 0 && r.current() < bus.Partitions {
			return r, nil
		}
	}
}
