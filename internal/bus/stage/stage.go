// Package stage runs a step of the pipeline so that each of its outputs is
// recorded exactly once, in order, even if a process dies at any point.
//
// One loop reads the inputs that are waiting, decides, publishes the outputs as
// one atomic batch, and commits state and cursor in one transaction. It decides the
// next batch while one is published and committed, and may commit several at once.
// A batch's first output for each partition names the sequence that it must
// follow, so a writer that is behind is refused. After any error the loop drops
// what it has not committed, applies the outputs that were recorded, and resumes
// after their input.
//
// A few outputs of separate decisions go one by one instead, each with its own fence.
//
// Replicas share the partitions. Each decides for its own and applies the
// outputs of the rest, so every store has the whole state.
package stage

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// A Stage is what a [Runner] runs.
type Stage struct {
	Name    string
	In, Out bus.Lane

	Decide Decide

	// Apply is the only thing that changes state.
	Apply func(tx *state.Tx, partition int, out events.Fact)

	// Prefetch, if set, sees the inputs of this replica's partitions ahead of Decide, in
	// another goroutine and perhaps more than once. It must not block.
	Prefetch func(ctx context.Context, in bus.Record)

	// Start, if set, returns where an empty store begins.
	Start func(context.Context) (Start, error)

	// SlowestDecision is how long Decide may rightly take, if that is more than a moment.
	SlowestDecision time.Duration
	// Committing, if set, sees the state that each commit has. What it returns is called once
	// that commit is made, perhaps in another goroutine, and before the next. Neither may block.
	Committing func(tx *state.Tx) (committed func())
	// Drafted, if set, sees the draft before [Runner.Peek] does. It must not block. Set it
	// only if Decide rests on nothing but the stored inputs.
	Drafted func(tx *state.Tx)
	// Awaited, if set, reports whether someone waits for the next commit other than in [Runner.Await].
	Awaited func() bool
	// Expects, if set, reports whether more inputs are known to be on their way.
	Expects func() bool
}

// Decide returns an input's outputs, and changes no state. The outputs of
// one call, at most [MaxOutputs], are recorded together or not at all. If it
// returns again, it is called with the same input once they are applied.
// An error means try later, unless it is [bus.Permanent].
type Decide func(ctx context.Context, tx *state.Tx, partition int, in bus.Record) (out []events.Fact, again bool, err error)

// MaxOutputs is the most outputs of one decision.
const MaxOutputs = 128

// A Runner runs one stage.
type Runner struct {
	backend
	stage Stage
	db    *store.DB
	log   zerolog.Logger

	// batchRefusedAt is when the server last had too many open batches. Only Run uses it.
	batchRefusedAt time.Time
	// reached is the furthest output that catching up has come to. Only Run uses it.
	reached uint64

	steps atomic.Uint64 // Counts its progress, of whatever kind.
	gaps  chan error    // Tells the loop that a stream has lost records.

	awaiting atomic.Int64  // Counts the calls of Await.
	awaited  chan struct{} // Signalled by one that has to wait.

	chores chan chore

	lent chan *state.Tx // Holds the draft while neither the loop nor a reader is using it.

	mu       sync.Mutex
	position uint64        // Every input up to here is decided and committed.
	moved    chan struct{} // Closed and replaced when position is set.
	loaded   bool          // The recorded outputs have been applied once.
	failure  error         // What ended the last attempt.
	heldUp   string        // Why it makes no progress, once that has lasted.

	// mu guards these too.
	positions      [bus.Partitions]uint64 // Each partition's own position.
	draftPositions [bus.Partitions]uint64
	drafted        chan struct{} // Closed and replaced when those move.
}

// New returns a runner that keeps the stage's state and cursor in db.
func New(stage Stage, b *bus.Bus, db *store.DB, log zerolog.Logger) *Runner {
	roster := b.Roster(stage.Name, !stage.In.Partitioned())
	return &Runner{
		backend: backend{
			in: inputOf(stage, roster), out: stage.Out.Stream,
			roster: roster, heard: roster.Heard, publish: b.Publish, commitTx: (*store.Tx).Commit,
		},
		stage: stage, db: db, log: log.With().Str("stage", stage.Name).Logger(), moved: make(chan struct{}), gaps: make(chan error),
		awaited: make(chan struct{}, 1), chores: make(chan chore), lent: make(chan *state.Tx, 1), drafted: make(chan struct{}),
	}
}

// Run runs the stage until ctx is done, and then records what it has decided.
// It retries after any fault of NATS, and returns an error only when going on
// could do harm.
func (r *Runner) Run(ctx context.Context) error {
	// The share is given up only once the last round is recorded.
	rosterCtx, leave := context.WithCancel(context.WithoutCancel(ctx))
	left := make(chan error, 1)
	go func() { left <- r.roster.Run(rosterCtx) }()

	var watching sync.WaitGroup
	watching.Go(func() { r.watch(rosterCtx) })
	defer watching.Wait()

	err := bus.Retry(ctx, r.log, "resuming from the record", func() error {
		for {
			// Losing a race to another replica is routine, and calls for no pause.
			if err := (&loop{Runner: r}).run(ctx); !errors.Is(err, bus.ErrConflict) && !errors.Is(err, errNewShare) {
				if errors.Is(err, bus.ErrForgotten) && !errors.Is(err, bus.ErrNoRecord) {
					err = bus.Permanent(fmt.Errorf("%w: %w", store.ErrRebuild, err)) // It was away while its next input went.
				}
				r.noteFailure(err)
				return err
			}
		}
	})
	leave()
	if err = errors.Join(err, <-left); err != nil {
		return fmt.Errorf("the %s stopped: %w", r.stage.Name, err)
	}
	return nil
}

// Owns reports whether this replica now decides for a partition.
func (r *Runner) Owns(partition int) bool { return r.roster.Share().Owns[partition] }

// Sync returns once every input stored before the call is decided and its
// effects can be read from the store. It returns where the input then ended.
func (r *Runner) Sync(ctx context.Context) (bus.End, error) {
	end, err := r.in.End(ctx)
	if err != nil {
		return end, err
	}
	return end, r.Await(ctx, end.Seq)
}

// Await returns once every input up to seq is decided and committed. It does not
// wait for a stage that is held up, but returns a [*bus.StatusError] that says why.
func (r *Runner) Await(ctx context.Context, seq uint64) error {
	r.awaiting.Add(1)
	defer r.awaiting.Add(-1)
	for {
		r.mu.Lock()
		position, loaded, moved, heldUp := r.position, r.loaded, r.moved, r.heldUp
		r.mu.Unlock()
		if loaded && position >= seq {
			return nil
		}
		if heldUp != "" {
			return r.heldUpError(heldUp)
		}
		select {
		case r.awaited <- struct{}{}:
		default:
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("the %s is %d records behind: %w", r.stage.Name, seq-min(seq, position), ctx.Err())
		}
	}
}

// Moved returns a channel that is closed by the next commit, or when the stage is found to be held up.
func (r *Runner) Moved() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.moved
}

// Positions returns, for each partition, the input up to which it is decided and committed.
func (r *Runner) Positions() [bus.Partitions]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.positions
}

func (r *Runner) setPosition(at *cursor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.positions = at.positions()
	position := at.done()
	if position > r.position || !r.loaded {
		r.steps.Add(1)
		r.failure = nil
	}
	r.position, r.loaded = position, true
	r.wake()
}

// wake tells those who wait to look again. The caller holds mu.
func (r *Runner) wake() {
	close(r.moved)
	r.moved = make(chan struct{})
}
