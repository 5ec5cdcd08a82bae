package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/metrics"
	"github.com/keepword/keepword/internal/store"
)

// A round ends when no input is waiting, or at any of these.
const (
	roundOutputs = bus.MaxBatch - MaxOutputs
	roundBytes   = 4 << 20
	roundTime    = 100 * time.Millisecond
)

// crowdedTime is how long to avoid batches after one found no room.
const crowdedTime = 30 * time.Second

// A loop is a runner between one doubt and the next. Any error ends it.
type loop struct {
	*Runner
	tx     *store.Tx
	cursor cursor
	share  bus.Share
	round  round
}

var errNewShare = errors.New("the partitions have been shared out anew")

// A round is what has been decided and applied, but not yet published.
type round struct {
	began time.Time
	msgs  []*nats.Msg
	facts []events.Fact
	bytes int
	last  [bus.Partitions]int // Each partition's last message, counted from 1.
}

func (l *loop) run(ctx context.Context) error {
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	// A reader that is not needed is left with a nil channel, which never delivers.
	inputs, outputs := new(bus.Reader), new(bus.Reader)
	var err error
	if l.share = l.roster.Share(); slices.Contains(l.share.Owns[:], true) {
		if inputs, err = l.stage.In.Follow(ctx, l.cursor.done()+1); err != nil {
			return err
		}
		defer inputs.Stop()
	}
	if !l.share.Alone {
		if outputs, err = l.stage.Out.Follow(ctx, l.cursor.Read+1, l.stage.Out.Filter()); err != nil {
			return err
		}
		defer outputs.Stop()
	}
	for err = l.commit(); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-l.roster.Heard:
			err = l.hear()
		case in, ok := <-inputs.Records:
			if !ok {
				return inputs.Err()
			}
			err = l.play(ctx, in, inputs)
		case out, ok := <-outputs.Records:
			if !ok {
				return outputs.Err()
			}
			err = l.follow(ctx, out, outputs)
		}
	}
	return err
}

func (l *loop) hear() error {
	if l.roster.Share() != l.share {
		return errNewShare
	}
	if l.cursor.heed(l.roster.Marks()) {
		return l.commit()
	}
	return nil
}

// play decides one input and whatever is waiting behind it, without lingering.
func (l *loop) play(ctx context.Context, in bus.Record, inputs *bus.Reader) error {
	l.round.began = time.Now()
	for more := true; more; {
		if err := l.decide(ctx, in); err != nil {
			return err
		}
		l.cursor.pass(l.share, in.Seq)
		if more = ctx.Err() == nil && !l.full(); more {
			in, more = inputs.Behind(in)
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
	for l.share.Owns[partition] && l.cursor.Partitions[partition].Done < in.Seq {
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
	l.round.msgs, l.round.facts = append(l.round.msgs, msg), append(l.round.facts, out)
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
		metrics.Recorded(l.stage.Name, l.round.facts)
		if l.cursor.Read == last-uint64(n) {
			l.cursor.Read = last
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
	l.roster.Report(l.cursor.done(), l.cursor.marks(l.share))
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
