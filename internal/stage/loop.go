package stage

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/store"
)

// A round ends when no input is waiting, or at any of these.
const (
	roundOutputs = bus.MaxBatch - MaxOutputs
	roundBytes   = 4 << 20
	roundTime    = 50 * time.Millisecond
)

// crowdedTime is how long to avoid batches after one found no room.
const crowdedTime = 30 * time.Second

// A loop is a runner between one doubt and the next. Any error ends it.
type loop struct {
	*Runner
	tx     *store.Tx
	cursor cursor
	round  round
}

// A round is what has been decided and applied, but not yet published.
type round struct {
	began time.Time
	msgs  []*nats.Msg
	bytes int
	last  [bus.Partitions]int // Each partition's last message, counted from 1.
}

func (l *loop) run(ctx context.Context) error {
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	inputs, err := l.stage.In.Follow(ctx, l.cursor.done()+1)
	if err != nil {
		return err
	}
	defer inputs.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case in, ok := <-inputs.Records:
			if !ok {
				return inputs.Err()
			}
			if err := l.play(ctx, in, inputs.Records); err != nil {
				return err
			}
		}
	}
}

// catchUp applies the outputs that were recorded but never committed here.
func (l *loop) catchUp(ctx context.Context) error {
	var found bool
	if l.cursor, found = cursors.Get(l.tx.Tx, l.stage.Name); !found {
		l.cursor = cursor{In: l.stage.In.ID, Out: l.stage.Out.ID}
	}
	// A batch may land while it is read, so read until there is nothing new.
	for applied := true; applied; {
		if err := l.check(ctx); err != nil {
			return err
		}
		applied = false
		_, written := l.cursor.furthest()
		for out, err := range l.stage.Out.Read(ctx, l.stage.Out.Filter(), written+1) {
			if err == nil {
				err = l.applyRecorded(out)
			}
			if err != nil {
				return err
			}
			applied = true
		}
	}
	return l.commit()
}

func (l *loop) applyRecorded(out bus.Record) error {
	fact, err := out.Fact()
	if err != nil {
		return err
	}
	partition := l.stage.Out.Partition(out.Subject)
	after, err := markerOf(out, fact.ID)
	if err != nil {
		return err
	}
	after.Done = max(after.Done, l.cursor.Partitions[partition].Done)
	l.cursor.Partitions[partition] = after
	l.stage.Apply(l.tx.Tx, partition, fact)
	if l.round.bytes += len(out.Data); l.tx.Unsaved() >= store.MaxRows || l.round.bytes >= roundBytes {
		return l.save()
	}
	return nil
}

// play decides one input and whatever is waiting behind it, without lingering.
func (l *loop) play(ctx context.Context, in bus.Record, waiting <-chan bus.Record) error {
	l.round.began = time.Now()
	for more := true; more; {
		if err := l.decide(ctx, in); err != nil {
			return err
		}
		l.cursor.pass(in.Seq)
		more = false
		if ctx.Err() == nil && !l.full() {
			select {
			case in, more = <-waiting:
			default:
			}
		}
	}
	return l.finish(ctx)
}

func (l *loop) full() bool {
	if len(l.round.msgs) > 0 && time.Since(l.crowded) < crowdedTime {
		return true // An input with one output then needs no batch.
	}
	return len(l.round.msgs) >= roundOutputs || l.round.bytes >= roundBytes ||
		l.tx.Unsaved() >= store.MaxRows || time.Since(l.round.began) >= roundTime
}

func (l *loop) decide(ctx context.Context, in bus.Record) error {
	partition := l.stage.In.Partition(in.Subject)
	for l.cursor.Partitions[partition].Done < in.Seq {
		outputs, again, err := l.stage.Decide(ctx, l.tx.Tx, partition, in)
		if err != nil {
			// The inputs before this one need not wait for it.
			return errors.Join(err, l.finish(ctx))
		}
		if !again {
			l.cursor.Partitions[partition].Done = in.Seq
		}
		for _, out := range outputs {
			if err := l.add(partition, out); err != nil {
				return err
			}
		}
		if again && l.full() {
			if err := l.finish(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// add applies an output and puts it in the round.
func (l *loop) add(partition int, out events.Fact) error {
	at := &l.cursor.Partitions[partition]
	at.Count++
	out.ID, out.Source = outputID(partition, at.Count), "keepword/"+l.stage.Name
	msg, err := bus.FactMsg(l.stage.Out.Subject(partition), out)
	if err != nil {
		return bus.Permanent(err)
	}
	msg.Header.Set(bus.DoneHeader, strconv.FormatUint(at.Done, 10))
	if l.round.last[partition] == 0 {
		msg.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(at.Written, 10))
	}
	l.round.msgs = append(l.round.msgs, msg)
	l.round.last[partition] = len(l.round.msgs)
	l.round.bytes += len(msg.Data)
	l.stage.Apply(l.tx.Tx, partition, out)
	return nil
}

// finish publishes the round and then commits it. If the process dies between
// the two, the next finds the outputs in the stream and applies them.
func (l *loop) finish(ctx context.Context) error {
	if err := l.tx.Err(); err != nil {
		return l.storeError(err) // What was decided rests on a failed read.
	}
	if n := len(l.round.msgs); n > 0 {
		last, err := l.bus.Publish(context.WithoutCancel(ctx), l.round.msgs...)
		if errors.Is(err, bus.ErrCrowded) {
			l.crowded = time.Now()
		}
		if err != nil {
			return err
		}
		for partition, nth := range l.round.last {
			if nth > 0 {
				l.cursor.Partitions[partition].Written = last - uint64(n-nth)
			}
		}
	}
	return l.commit()
}

func (l *loop) commit() error {
	if err := l.save(); err != nil {
		return err
	}
	if l.stage.Committed != nil {
		l.stage.Committed(l.tx.Tx)
	}
	l.reach(l.cursor.done())
	return nil
}

func (l *loop) save() error {
	l.round = round{began: time.Now()}
	cursors.Put(l.tx.Tx, l.stage.Name, l.cursor)
	if err := l.tx.Commit(); err != nil {
		return l.storeError(err)
	}
	return nil
}

func (l *loop) storeError(err error) error {
	return bus.Permanent(fmt.Errorf("the store in %s failed (if the disk is sound, delete that folder to rebuild it): %w", l.db.Dir, err))
}
