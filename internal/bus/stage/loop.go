package stage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state/store"
)

// Under load a commit covers several rounds, up to any of these.
const (
	commitBytes = 1 << 20 // Of outputs.
	commitTime  = 400 * time.Millisecond
)

// A loop is a runner between one doubt and the next. Any error ends it.
type loop struct {
	*Runner
	tx     *store.Tx
	cursor cursor
	share  bus.Share

	round    round
	inFlight *flight // The round before, until its outcome is known.
	// Since the last commit: when work began, and the bytes of its outputs.
	began time.Time
	bytes int
}

var errNewShare = errors.New("the partitions have been shared out anew")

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
	if l.cursor.applyMarks(l.roster.Marks()) {
		return l.commit()
	}
	return nil
}

// play decides one input and whatever is waiting behind it, without lingering.
func (l *loop) play(ctx context.Context, in bus.Record, inputs *bus.Reader) error {
	l.began = time.Now()
	l.round.began = l.began
	for more := true; more; in, more = inputs.NextStored(in) {
		if err := l.decide(ctx, in); err != nil {
			return err
		}
		l.cursor.pass(l.share, in.Seq)
		if ctx.Err() != nil || l.mustCommit() {
			break
		}
		if l.roundIsReady() {
			if err := l.send(ctx); err != nil {
				return err
			}
		}
	}
	return l.finish(ctx)
}

func (l *loop) mustCommit() bool {
	return l.tx.Unsaved() >= store.MaxRows || l.bytes >= commitBytes || time.Since(l.began) >= commitTime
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
		switch {
		case again && l.mustCommit():
			err = l.finish(ctx)
		case again && l.roundIsReady():
			err = l.send(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish publishes what is decided and then commits it. If the process dies
// between the two, the next finds the outputs in the stream and applies them.
func (l *loop) finish(ctx context.Context) error {
	err := l.send(ctx)
	if err == nil {
		err = l.land()
	}
	if err == nil {
		err = l.commit()
	}
	return err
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
	l.began, l.bytes = time.Now(), 0
	l.round.began = l.began
	cursors.Put(l.tx.Tx, l.stage.Name, l.cursor)
	if err := l.tx.Commit(); err != nil {
		return l.storeError(err)
	}
	return nil
}

func (l *loop) storeError(err error) error {
	return bus.Permanent(fmt.Errorf("the store in %s failed (if the disk is sound, delete that folder to rebuild it): %w", l.db.Dir, err))
}
