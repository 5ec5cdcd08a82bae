package stage

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state"
)

// A stage's draft is its state as decided, which may be ahead of what is recorded and
// committed. If Decide rests on nothing but the stored inputs, the draft is as sure as
// they are: whoever decides them, and however often, comes to the same state.
//
// The loop lends its transaction to readers whenever it waits. Since they wait for no
// publish, it can gather outputs into fewer and larger batches.

const (
	// gatherTime is how long any stage may leave what it has recorded uncommitted, if nobody waits for it. With
	// a draft and a crowd, it goes on deciding for so long before it records, or for unawaitedTime if nobody waits.
	gatherTime    = 40 * time.Millisecond
	unawaitedTime = 200 * time.Millisecond
	// quietTime with no input ends the first sooner.
	quietTime = 10 * time.Millisecond

	// So many outputs that pile up behind a publish may be a crowd, and so many in a gathering are one.
	crowdSign, crowdSize = 3, 16
	// calmTime is how long a sign is ignored after one that was false, since each costs a quietTime.
	calmTime = 250 * time.Millisecond
	// crowdPace is how many outputs a crowd has in calmTime. Fewer pile up only behind a slow write, and must not wait again.
	crowdPace = 100
)

// Peek calls read with the draft, which never goes back. The stage waits meanwhile, so read
// must be quick, and must neither change tx nor keep it. Only a stage with [Stage.Drafted] has a draft.
func (r *Runner) Peek(ctx context.Context, read func(tx *state.Tx)) error {
	for {
		r.mu.Lock()
		moved, heldUp := r.moved, r.heldUp
		r.mu.Unlock()
		if heldUp != "" {
			return r.heldUpError(heldUp)
		}
		select {
		case tx := <-r.lent:
			read(tx)
			err := tx.Err()
			r.lent <- tx
			return err
		case <-moved:
		case <-ctx.Done():
			return fmt.Errorf("the %s is busy: %w", r.stage.Name, ctx.Err())
		}
	}
}

// AwaitDraft is [Runner.Await] for the draft.
func (r *Runner) AwaitDraft(ctx context.Context, seq uint64) error {
	for {
		r.mu.Lock()
		position, drafted, heldUp := slices.Min(r.draftPositions[:]), r.drafted, r.heldUp
		r.mu.Unlock()
		if position >= seq {
			return nil
		}
		if heldUp != "" {
			return r.heldUpError(heldUp)
		}
		select {
		case <-drafted:
		case <-ctx.Done():
			return fmt.Errorf("the %s is %d records behind: %w", r.stage.Name, seq-position, ctx.Err())
		}
	}
}

// DraftPositions is [Runner.Positions] for the draft.
func (r *Runner) DraftPositions() [bus.Partitions]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.draftPositions
}

func (r *Runner) heldUpError(why string) error {
	return bus.Errorf(http.StatusServiceUnavailable, "the %s is held up: %s", r.stage.Name, why)
}

// wakeDraft tells those who wait for the draft to look again. The caller holds mu.
func (r *Runner) wakeDraft() {
	close(r.drafted)
	r.drafted = make(chan struct{})
}

// whileLending calls wait, which must leave the loop's transaction alone.
func (l *loop) whileLending(wait func()) {
	if l.showDraft() {
		l.lent <- l.tx.Tx
		defer func() { <-l.lent }()
	}
	wait()
}

// showDraft tells of the draft, unless there is none, or this loop has yet to come as far as an earlier one.
func (l *loop) showDraft() bool {
	if l.stage.Drafted == nil || l.tx.Err() != nil {
		return false
	}
	before, now := l.DraftPositions(), l.cursor.positions()
	for partition := range now {
		if now[partition] < before[partition] {
			return false
		}
	}
	l.stage.Drafted(l.tx.Tx)
	if now != before {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.draftPositions = now
		l.wakeDraft()
	}
	return true
}

// gather starts a flush, or leaves that until the one before has ended or a crowd has been gathered.
func (l *loop) gather(ctx context.Context) error {
	if l.parked.count > 0 || ctx.Err() != nil {
		return l.flush(ctx)
	}
	forCrowd := l.crowd.present && len(l.round.msgs) > 0 && time.Since(l.uncommittedSince) < l.timeToGather()
	ready := l.publishing == nil && !forCrowd
	if l.mustCommit() || ready && !l.commitCanWait() {
		return l.startFlush(ctx)
	}
	l.gathering = true
	if ready {
		return l.startPublish(ctx)
	}
	return nil
}

// commitCanWait reports whether to record outputs now, and commit them with those to come.
// Another replica's callers may wait for a commit unseen.
func (l *loop) commitCanWait() bool {
	return l.share.Alone && !l.isAwaited() && time.Since(l.uncommittedSince) < gatherTime
}

func (l *loop) timeToGather() time.Duration {
	if l.isAwaited() {
		return gatherTime
	}
	return unawaitedTime
}

func (l *loop) isAwaited() bool {
	return l.awaiting.Load() > 0 || l.stage.Awaited != nil && l.stage.Awaited()
}

// afterQuiet follows a quietTime with no input. A crowd that shares its syncs comes in bursts further apart than that.
func (l *loop) afterQuiet(ctx context.Context) error {
	if l.crowd.proven && (!l.isAwaited() || l.stage.Expects != nil && l.stage.Expects()) {
		return l.gather(ctx)
	}
	return l.startFlush(ctx)
}

// A crowd is inputs that come so fast that their outputs are worth gathering into batches.
type crowd struct {
	present, proven bool
	calmUntil       time.Time
	pace            float64 // The outputs up to notedAt, of which each counts for less as it ages.
	notedAt         time.Time
}

// note judges from the size of a round that is about to be published.
func (c *crowd) note(outputs int) {
	now := time.Now()
	c.pace, c.notedAt = c.pace*math.Exp(-float64(now.Sub(c.notedAt))/float64(calmTime))+float64(outputs), now
	switch {
	case c.pace < crowdPace:
		c.present, c.proven = false, false
	case outputs >= crowdSize:
		c.present, c.proven = true, true
	case !c.present:
		c.present = outputs >= crowdSign && now.After(c.calmUntil)
	case c.proven:
		c.proven = false // One lull does not end it.
	default:
		c.present, c.calmUntil = false, now.Add(calmTime)
	}
}

// gatheringEnds returns what the loop waits for to go on with a flush, beside inputs.
func (l *loop) gatheringEnds() (published <-chan struct{}, quiet <-chan time.Time) {
	switch {
	case l.publishing != nil:
		return l.publishing.done, nil
	case l.gathering:
		return nil, time.After(quietTime)
	}
	return nil, nil
}

// gatherOn follows a publish that has ended.
func (l *loop) gatherOn(ctx context.Context) error {
	if err := l.awaitPublish(); err != nil || !l.gathering {
		return err
	}
	return l.gather(ctx)
}

// hurry follows a call that has begun to wait for a commit.
func (l *loop) hurry(ctx context.Context) error {
	if !l.gathering {
		return nil
	}
	return l.gather(ctx)
}

// endGathering returns once all that is decided is recorded and committed.
func (l *loop) endGathering(ctx context.Context) error {
	if !l.gathering {
		return l.awaitPublish()
	}
	return l.flush(ctx)
}
