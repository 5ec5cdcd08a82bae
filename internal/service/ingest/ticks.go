package ingest

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/state"
)

const (
	// tickGap keeps a run of close timers from costing a tick each.
	tickGap = 50 * time.Millisecond
	// tickAgain is the wait for a tick to take effect: the server's clock may be
	// behind ours, or the tracker behind the stream.
	tickAgain = time.Second
)

// timers holds when each partition's earliest timer is set for, or zero.
type timers [bus.Partitions]time.Time

// A tickSender sends a tick to a partition whose timer is due. It fires nothing
// itself: the tick is stored behind whatever was stored on time, so a reply
// that waited out an outage is read first.
type tickSender struct {
	bus    *bus.Bus
	log    zerolog.Logger
	latest chan timers // Holds only the newest.
	owns   func(partition int) bool
}

func newTickSender(b *bus.Bus, log zerolog.Logger) *tickSender {
	return &tickSender{bus: b, log: log, latest: make(chan timers, 1)}
}

// committing is called by the tracker with each commit.
func (a *tickSender) committing(tx *state.Tx) (committed func()) {
	var next timers
	for partition := range next {
		if a.owns(partition) {
			next[partition], _ = commitment.NextTimer(tx, partition)
		}
	}
	return func() {
		select {
		case <-a.latest:
		default:
		}
		a.latest <- next
	}
}

func (a *tickSender) run(ctx context.Context) error {
	var due, ticked timers
	wake := time.NewTimer(time.Hour)
	for {
		select {
		case <-ctx.Done():
			return nil
		case due = <-a.latest:
		case <-wake.C:
		}
		sleep := time.Minute // The wall clock may be set forward meanwhile.
		for partition, at := range due {
			if at.IsZero() {
				continue
			}
			if !time.Now().Before(nextTick(at, ticked[partition])) {
				ticked[partition] = time.Now()
				if err := a.bus.PublishControl(ctx, partition, events.Tick{}); err != nil && ctx.Err() == nil {
					a.log.Warn().Err(err).Msg("could not send a tick; timers will fire late")
				}
			}
			sleep = min(sleep, time.Until(nextTick(at, ticked[partition])))
		}
		wake.Reset(sleep)
	}
}

// nextTick returns when to tick for a timer, given the time of the last tick.
func nextTick(due, ticked time.Time) time.Time {
	switch {
	case ticked.After(due):
		return ticked.Add(tickAgain)
	case ticked.Add(tickGap).After(due):
		return ticked.Add(tickGap)
	}
	return due.Add(time.Millisecond)
}
