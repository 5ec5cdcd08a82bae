package stage

import (
	"context"
	"time"

	"github.com/keepword/keepword/internal/bus"
)

// catchUp applies the outputs that were recorded but never committed here.
func (l *loop) catchUp(ctx context.Context) error {
	var found bool
	if l.cursor, found = cursors.Get(l.tx.Tx, l.stage.Name); !found {
		if err := l.begin(ctx); err != nil {
			return err
		}
	}
	if err := l.checkStreams(ctx); err != nil {
		return err
	}
	// The server tells where the stream ends only between batches, so this ends on a whole one.
	for out, err := range l.out.Read(ctx, l.stage.Out.Filter(), l.cursor.Read+1) {
		if err == nil {
			err = l.applyRecorded(out)
		}
		if err == nil && out.Seq > l.reached {
			l.reached = out.Seq
			l.steps.Add(1)
		}
		if err != nil {
			return err
		}
	}
	// What was just applied may have come from inputs that are lost.
	if err := l.checkStreams(ctx); err != nil {
		return err
	}
	return l.commit()
}

// applyWaiting applies a recorded output and whatever is waiting behind it. It stops
// only between batches, so that nothing is decided on half of an input's outputs.
func (l *loop) applyWaiting(ctx context.Context, out bus.Record, outputs *bus.Reader) error {
	for began, ok := time.Now(), true; ok; {
		if err := l.applyRecorded(out); err != nil {
			return err
		}
		if out.EndsBatch() && (len(outputs.Records) == 0 || time.Since(began) >= roundTime) {
			l.cursor.applyMarks(l.roster.Marks())
			return l.commit()
		}
		select {
		case out, ok = <-outputs.Records:
		case <-ctx.Done():
			return ctx.Err() // This ends the loop, which drops the half of a batch.
		}
	}
	return outputs.Err()
}

// applyRecorded applies an output from the stream. It skips one that is applied
// already, as this replica's own are.
func (l *loop) applyRecorded(out bus.Record) error {
	partition := l.stage.Out.Partition(out.Subject)
	before := l.cursor.Partitions[partition]
	l.cursor.Read = max(l.cursor.Read, out.Seq)
	if out.Seq <= before.Written {
		return nil
	}
	fact, err := out.Fact()
	if err != nil {
		return err
	}
	after, err := cursorAfter(out, fact.ID)
	if err != nil {
		return err
	}
	after.Done = max(after.Done, before.Done)
	l.cursor.Partitions[partition] = after
	l.stage.Apply(l.tx.Tx, partition, fact)
	l.uncommittedBytes += len(out.Data)
	if l.txIsFull() {
		return l.save()
	}
	return nil
}
