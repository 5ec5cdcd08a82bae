package stage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state/store"
)

// A commit is due at any of these, and may cover several rounds.
const (
	roundOutputs = bus.MaxBatch - MaxOutputs // In one round, which the next decision must still fit.
	commitBytes  = 1 << 20                   // Of outputs.
	commitTime   = 400 * time.Millisecond
)

func (l *loop) txIsFull() bool {
	return l.tx.Unsaved() >= store.MaxRows || l.uncommittedBytes >= commitBytes
}

func (l *loop) mustCommit() bool {
	return l.txIsFull() || len(l.round.msgs) >= roundOutputs || time.Since(l.uncommittedSince) >= commitTime
}

// flush publishes what is decided and then commits it, and waits for both.
func (l *loop) flush(ctx context.Context) error {
	if err := l.startFlush(ctx); err != nil {
		return err
	}
	return l.awaitPublish()
}

// startFlush is flush without the wait. What is decided meanwhile is no part of that commit, so
// the store is never ahead of the record. If the process dies between the publish and
// the commit, the next finds the outputs in the stream and applies them.
func (l *loop) startFlush(ctx context.Context) error {
	l.gathering = false
	if err := l.awaitPublish(); err != nil {
		return err
	}
	committed := l.committing()
	tx, err := l.tx.Detach()
	if err != nil {
		return l.storeError(err) // What was decided rests on a failed read.
	}
	l.uncommittedSince, l.uncommittedBytes = time.Now(), 0
	l.publishRound(ctx, &laterCommit{tx, committed})
	return nil
}

// A laterCommit waits for the outputs that it rests on to be recorded.
type laterCommit struct {
	tx        *store.Tx
	committed func(*cursor)
}

// commit saves, and then tells of it. Every output must be recorded by then.
func (l *loop) commit() error {
	if err := l.save(); err != nil {
		return err
	}
	l.committing()(&l.cursor)
	return nil
}

// committing returns what tells the stage, the other replicas and waiting callers
// that the state as it is now has been committed. Any goroutine may call that.
func (l *loop) committing() (committed func(*cursor)) {
	tellStage, share := func() {}, l.share
	if l.stage.Committing != nil {
		tellStage = l.stage.Committing(l.tx.Tx)
	}
	return func(at *cursor) {
		tellStage()
		l.roster.Report(at.done(), at.marks(share))
		l.setPosition(at)
	}
}

// save writes the loop's state and cursor.
func (l *loop) save() error {
	l.uncommittedSince, l.uncommittedBytes = time.Now(), 0
	return l.write(l.tx, l.cursor)
}

// write commits state and cursor in one transaction.
func (r *Runner) write(tx *store.Tx, at cursor) error {
	cursors.Put(tx.Tx, r.stage.Name, at)
	if err := r.commitTx(tx); err != nil {
		return r.storeError(err)
	}
	return nil
}

func (r *Runner) storeError(err error) error {
	if errors.Is(err, bus.ErrFull) {
		return err
	}
	return bus.Permanent(fmt.Errorf("the store in %s failed (if the disk is sound, delete that folder to rebuild it): %w", r.db.Dir, err))
}
