package calls

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// A Feed passes what the tracker does on to what calls keep in memory.
type Feed struct {
	notifier   *notifier
	dispatcher *dispatcher
	recent     *recentMessages
	pooled     chan struct{} // Signalled by a pool's task, until the dispatcher is in use.
	firing     atomic.Uint32 // The partitions that have fired some of the timers that are due, and not yet all.

	// Only the tracker's goroutine uses these. What it applied and then dropped
	// does no harm here, since they only say where to look.
	notified map[inbox.Address]struct{} // Since the last commit.
	moved    map[uint64]struct{}        // Commitments, since the last draft.
}

// NewFeed makes the tracker deliver its facts to agents, and feed the result.
func NewFeed(tracker *stage.Stage) *Feed {
	f := &Feed{
		notifier: newNotifier(), dispatcher: newDispatcher(), recent: new(recentMessages), pooled: make(chan struct{}, 1),
		notified: map[inbox.Address]struct{}{}, moved: map[uint64]struct{}{},
	}
	inner := *tracker
	tracker.Decide = f.recent.keeping(inner.Decide)
	tracker.Apply = func(tx *state.Tx, partition int, fact events.Fact) {
		to := commitment.Deliver(tx, fact)
		inner.Apply(tx, partition, fact)
		f.note(fact, to)
	}
	tracker.Drafted = func(tx *state.Tx) {
		f.dispatcher.update(tx, f.moved)
		clear(f.moved)
	}
	tracker.Awaited = func() bool { return len(f.notified) > 0 }
	tracker.Committing = func(tx *state.Tx) func() {
		own, others := f.committing(tx), inner.Committing(tx)
		return func() { own(); others() }
	}
	return f
}

func (f *Feed) note(fact events.Fact, to []inbox.Address) {
	switch body := fact.Body.(type) {
	case events.Transition:
		if f.dispatcher.inUse.Load() {
			f.moved[body.ID] = struct{}{}
		} else if body.Pool != "" {
			signal(f.pooled)
		}
		if body.State.Live() {
			to = append(to, progressOf(body.Ref))
		} else {
			to = append(to, endOf(body.Ref))
		}
	case events.Redaction:
		f.recent.forgetThrough(fact.Cause.Seq)
	}
	// A call that begins to listen after this has yet to catch up, and so will see the fact.
	_, noticed := inbox.Notice(fact)
	f.notifier.addHeard(f.notified, to, noticed)
}

func (f *Feed) committing(tx *state.Tx) (committed func()) {
	var firing uint32
	for partition := range bus.Partitions {
		if commitment.Overdue(tx, terms.Input{Partition: partition}) {
			firing |= 1 << partition
		}
	}
	notified := slices.Collect(maps.Keys(f.notified))
	clear(f.notified)
	return func() {
		f.firing.Store(firing)
		f.notifier.notify(slices.Values(notified))
	}
}

func (f *Feed) firingPartitions() inbox.Partitions { return inbox.Partitions(f.firing.Load()) }
