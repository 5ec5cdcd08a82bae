package stage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state/store"
)

// A loop holds the state of one attempt to run a stage. After an error it is
// dropped, and a new one resumes from the store and the output stream.
type loop struct {
	*Runner
	tx     *store.Tx
	cursor cursor
	share  bus.Share
	lastIn uint64 // The sequence of the last input read.
	parked parked

	round      round
	publishing *publication // The previous round and any commit behind it, until its outcome is known.
	gathering  bool         // It waits for inputs with a flush yet to come.
	crowd      crowd

	uncommittedSince time.Time
	uncommittedBytes int // Of outputs.
}

var errNewShare = errors.New("the partitions have been shared out anew")

// run catches up, and then works until ctx is done or something fails.
func (l *loop) run(ctx context.Context) error {
	l.tx = l.db.Begin()
	defer l.tx.Close()
	defer func() { <-l.publishing.ended() }() // The next loop must find whatever this one commits.
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	// A reader that is not needed is left with a nil channel, which never delivers.
	inputs, outputs := new(bus.Reader), new(bus.Reader)
	var err error
	l.share = l.roster.Share()
	if slices.Contains(l.share.Owns[:], true) {
		l.lastIn = l.cursor.done()
		if inputs, err = l.in.Follow(ctx, l.lastIn+1); err != nil {
			return err
		}
		defer inputs.Stop()
	}
	if !l.share.Alone {
		if outputs, err = l.out.Follow(ctx, l.cursor.Read+1, l.stage.Out.Filter()); err != nil {
			return err
		}
		defer outputs.Stop()
	}
	for err = l.commit(); err == nil; {
		err = l.step(ctx, inputs, outputs)
	}
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

var errStopped = errors.New("the stage was told to stop")

// step waits for the next thing to do, and does it.
func (l *loop) step(ctx context.Context, inputs, outputs *bus.Reader) error {
	records, resume := inputs.Records, (<-chan time.Time)(nil)
	if l.parked.count > 0 {
		if err := l.resumeParked(ctx); err != nil {
			return err
		}
		resume = time.After(time.Millisecond) // Anything else that is ready goes first.
	}
	if l.parked.isFull() {
		records = nil
	}
	published, quiet := l.gatheringEnds()
	next, gathers := func() error { return nil }, false
	l.whileLending(func() {
		select {
		case <-resume:
		case <-quiet:
			next, gathers = func() error { return l.afterQuiet(ctx) }, true
		case <-published:
			next, gathers = func() error { return l.gatherOn(ctx) }, true
		case <-l.awaited:
			next, gathers = func() error { return l.hurry(ctx) }, true
		case <-ctx.Done():
			next = func() error { return errStopped }
		case gap := <-l.gaps:
			next = func() error { return gap }
		case c := <-l.chores:
			next = func() error { return l.do(ctx, c) }
		case <-l.heard:
			next = l.rosterChanged
		case in, ok := <-records:
			next, gathers = inputs.Err, ok
			if ok {
				next = func() error { return l.decideWaiting(ctx, in, inputs) }
			}
		case out, ok := <-outputs.Records:
			next = outputs.Err
			if ok {
				next = func() error { return l.applyWaiting(ctx, out, outputs) }
			}
		}
	})
	if !gathers {
		if err := l.endGathering(ctx); err != nil {
			return err
		}
	}
	return next()
}

func (l *loop) rosterChanged() error {
	if l.roster.Share() != l.share {
		return errNewShare
	}
	if l.cursor.applyMarks(l.roster.Marks()) {
		return l.commit()
	}
	return nil
}

// decideWaiting decides one input and those already stored behind it, and then
// flushes or gathers. It never waits for a new input.
func (l *loop) decideWaiting(ctx context.Context, in bus.Record, inputs *bus.Reader) error {
	if !l.gathering {
		l.uncommittedSince = time.Now()
	}
	for more := true; more; in, more = inputs.NextOfWrite(in) {
		if err := l.decide(ctx, in); err != nil {
			return err
		}
		l.advance()
		if ctx.Err() != nil || l.mustCommit() || l.parked.isFull() {
			break
		}
		if l.roundIsReady() {
			if err := l.startPublish(ctx); err != nil {
				return err
			}
		}
	}
	return l.gather(ctx)
}

// decide decides the next input, or parks it.
func (l *loop) decide(ctx context.Context, in bus.Record) error {
	if in.Seq > l.lastIn+1 {
		// The server finds a damaged file only when it reads it.
		if err := l.in.CheckWhole(ctx); err != nil {
			return errors.Join(err, l.flush(ctx))
		}
	}
	l.lastIn = in.Seq
	partition := l.stage.In.Partition(in.Subject)
	if len(l.parked.inputs[partition]) == 0 {
		if whole, err := l.decideIn(ctx, partition, in); whole || err != nil {
			return err
		}
	}
	l.parked.add(partition, in)
	return nil
}

// decideIn adds an input's outputs to the round, unless the input is decided already
// or belongs to another replica. It stops short of the whole if a commit is due.
func (l *loop) decideIn(ctx context.Context, partition int, in bus.Record) (whole bool, _ error) {
	for l.share.Owns[partition] && l.cursor.Partitions[partition].Done < in.Seq {
		if len(l.round.msgs) == 0 {
			l.round.began = time.Now()
		}
		outputs, again, err := l.stage.Decide(ctx, l.tx.Tx, partition, in)
		if err != nil {
			// The inputs before this one need not wait for it.
			return false, errors.Join(err, l.flush(ctx))
		}
		if !again {
			l.cursor.Partitions[partition].Done = in.Seq
		}
		l.round.atomic = l.round.atomic || len(outputs) > 1
		for _, out := range outputs {
			if err := l.addOutput(partition, out); err != nil {
				return false, err
			}
		}
		switch {
		case again && l.mustCommit():
			return false, nil
		case again && l.roundIsReady():
			err = l.startPublish(ctx)
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
