package calls

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// gathered is what one read of the boxes found.
type gathered struct {
	batches inbox.Batches
	any     bool // Some box had a delivery, if only one that was given before.
	whole   bool // Every box answered, for every partition.
}

// gather reads each box from the cursor on.
func (r *reader) gather(ctx context.Context, at reach) (found gathered, _ error) {
	if r.cursor.At[inbox.Tracker].Seq > at.end {
		return found, badRequest("after: is past the end of the record, so it is from another keepword")
	}
	for box := range found.batches {
		found.batches[box].Next = r.cursor.At[box]
	}
	var err error
	found.any, err = store.View(r.store, func(tx *state.Tx) bool { return r.readTracker(tx, at, &found.batches) })
	if err != nil || at.behind != 0 { // The later stages follow the tracker, so they are behind too.
		return found, err
	}
	found.whole, err = r.askLaterStages(ctx, at, &found.batches)
	found.any = found.any || found.batches.HasDeliveries()
	return found, err
}

func (r *reader) span(after inbox.Position, through uint64) inbox.Span {
	return inbox.Span{Addresses: r.addresses, After: after, Through: through, Limit: r.limit}
}

// readTracker reads as far as every partition has come or, if there is nothing
// there, ahead in those that have come further. It reports whether it met a delivery.
func (r *reader) readTracker(tx *state.Tx, at reach, batches *inbox.Batches) bool {
	in := func(d inbox.Delivery) inbox.Partitions {
		if d.Finding != nil {
			return partitionOf(d.Finding.Channel)
		}
		if c, ok := commitment.Get(tx, d.Commitment); ok {
			return partitionOf(c.Channel)
		}
		return inbox.AnyPartition
	}
	own := &batches[inbox.Tracker]
	*own = inbox.Read(tx, r.span(own.Next, at.whole))
	if len(own.Deliveries) > 0 {
		own.Deliveries = slices.DeleteFunc(own.Deliveries, func(d inbox.Delivery) bool { return r.cursor.WasAheadOf(d) && in(d)&r.cursor.Behind == 0 })
		return true
	}
	if at.whole == at.end {
		return false
	}
	ahead := &batches[inbox.Ahead]
	*ahead = inbox.Read(tx, r.span(r.cursor.GoAhead(own.Next, at.behind), at.end))
	met := len(ahead.Deliveries) > 0
	if met && ahead.Next.Delivery != "" && in(ahead.Deliveries[len(ahead.Deliveries)-1])&^r.cursor.Behind == 0 {
		ahead.Next.Delivery = "" // The rest of that record's are from the same partition, and may be very many.
	}
	ahead.Deliveries = slices.DeleteFunc(ahead.Deliveries, func(d inbox.Delivery) bool { return in(d)&r.cursor.Behind != 0 })
	return met
}

// askLaterStages fills in the other boxes, and reports whether all answered in time.
func (r *reader) askLaterStages(ctx context.Context, at reach, batches *inbox.Batches) (whole bool, _ error) {
	ends, err := r.ends(ctx, at.end)
	if err != nil {
		return false, err
	}
	limit := laterStageTime
	if batches.HasDeliveries() {
		limit = laterStageGrace
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	var watching, asking sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		select {
		case <-r.wake:
			signal(r.wake) // It is for the next look.
			time.AfterFunc(laterStageGrace, cancel)
		case <-ctx.Done():
		}
	})
	var missed [len(batches)]error
	for box, service := range map[int]string{inbox.Attestor: views.Attestor, inbox.Ledger: views.Verifier} {
		if r.cursor.At[box] == ends.At[box] {
			continue
		}
		asking.Go(func() {
			var batch inbox.Batch
			if batch, missed[box] = views.Deliveries[service].AskAlone(ctx, r.services.Reader, r.span(r.cursor.At[box], ends.At[box].Seq)); missed[box] == nil {
				batches[box] = batch
			}
		})
	}
	asking.Wait()
	return errors.Join(missed[:]...) == nil, nil
}
