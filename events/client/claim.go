package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keepword/keepword/events"
)

// This file keeps a job's claim, and notices when the task is no longer owed.

const (
	// watchTime is the longest that a task in hand goes without a look at whether it is still owed.
	watchTime = time.Second
	// quickTime is how long a handler works before its task is watched. One that is done by then costs no such call.
	quickTime = 20 * time.Millisecond
	leastWait = 10 * time.Millisecond
	leastBeat = 50 * time.Millisecond
	// assumedStall is the most that the stall time is taken to be, since a task does not always show it.
	assumedStall = 3 * time.Minute
)

var errNotOwed = errors.New("keepword: the task is no longer this worker's")

// watchIfSlow watches the task from quickTime on. Call wait once the job is stopped: it returns when no watch is running.
func (j *job) watchIfSlow() (wait func()) {
	over := make(chan struct{})
	timer := time.AfterFunc(quickTime, func() {
		defer close(over)
		j.watch()
	})
	return func() {
		if !timer.Stop() {
			<-over
		}
	}
}

// watch renews the claim, and between renewals waits for the request to end. It returns once the job is stopped.
func (j *job) watch() {
	for wait := j.beatTime() - quickTime; j.active.Err() == nil; {
		err := j.awaitEnd(min(max(wait, leastWait), watchTime))
		if err == nil {
			err = j.inTurn(j.active, func() error {
				if j.stopped.Load() {
					return nil
				}
				err := j.renew()
				wait = j.beatTime() - time.Since(j.lastBeat)
				return err
			})
		}
		if err != nil {
			j.abandon(err)
		}
	}
}

// abandon stops a job that can no longer be answered.
func (j *job) abandon(cause error) {
	if j.stop(cause) {
		j.withdrawIfEnded()
	}
}

// awaitEnd returns an error if the task ends within a time, or the agent can no longer
// speak. It returns no other, since a wait that fails must not hold up a renewal.
func (j *job) awaitEnd(wait time.Duration) error {
	ctx, cancel := context.WithTimeout(j.active, wait+j.beatTime())
	defer cancel()
	err := j.checkOwed(ctx, wait)
	if err == nil || errors.Is(err, errNotOwed) || denied(err) {
		return err
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return nil
}

// checkOwed returns errNotOwed if the commitment has closed, or does so within a time.
func (j *job) checkOwed(ctx context.Context, wait time.Duration) error {
	r, err := j.outcome(ctx, events.OutcomeRequest{Ref: j.task.Commitment.Ref, Wait: events.Duration(wait)})
	switch {
	case err != nil:
		return err
	case r.Commitment.ID != j.task.Commitment.ID:
		return fmt.Errorf("%w: it has passed to another", errNotOwed)
	case !r.Commitment.State.Live():
		return fmt.Errorf("%w: it is %s", errNotOwed, r.Commitment.State)
	}
	return nil
}

// confirm returns errNotOwed unless the task is still owed, and by this worker. The caller has the turn.
func (j *job) confirm(ctx context.Context) error {
	if err := j.checkOwed(ctx, 0); err != nil {
		return err
	}
	return j.renew()
}

// renew renews the claim if that is due, and returns errNotOwed if it is lost. The caller has the turn.
func (j *job) renew() error {
	now := time.Now()
	if now.Sub(j.lastBeat) < j.beatTime() {
		return nil
	}
	held, err := j.claim(j.lasting, j.task, j.lease)
	if err != nil {
		return err
	}
	if !held {
		return fmt.Errorf("%w: the claim was lost", errNotOwed)
	}
	j.lastBeat = now

	// A renewal is no news. There is news only if a hang would show anyway: at the limit, or on the child that is awaited.
	if _, waiting := j.clock.read(); now.Sub(j.lastNews) < j.newsTime() || j.limit == 0 && !waiting {
		return nil
	}
	j.lastNews = now
	return j.sendRunningTime()
}

// sendRunningTime sends a STATUS with no content, so that the asker does not take it for the handler's progress.
func (j *job) sendRunningTime() error {
	m := j.own(j.about(events.Message{Word: events.WordStatus}))
	e, err := m.Event()
	if err != nil {
		return err
	}
	e.DataEncoded = fmt.Appendf(nil, `{"running_seconds":%.3f}`, time.Since(j.started).Seconds())
	body, err := e.MarshalJSON()
	if err != nil {
		return err
	}
	return j.publish(j.lasting, m.Subject(j.prefix), body)
}

// free lets another worker have the task at once. If that fails, the lease frees it.
func (j *job) free() {
	_ = j.inTurn(j.lasting, func() error {
		_, err := j.claim(j.lasting, j.task, time.Millisecond)
		return err
	})
}

// beatTime is a third of the shortest silence that could cost the claim or be a finding.
func (j *job) beatTime() time.Duration {
	timeout := cmp.Or(time.Duration(j.task.Commitment.Timeout), j.lease)
	return max(min(j.lease, timeout, j.stallTime(), events.DefaultLease)/3, leastBeat)
}

// newsTime is a third of the span after which a STATUS with no news is a finding.
func (j *job) newsTime() time.Duration {
	timeout := min(cmp.Or(time.Duration(j.task.Commitment.Timeout), assumedStall), assumedStall)
	return min(10*timeout, j.stallTime()) / 3
}

func (j *job) stallTime() time.Duration {
	c := j.task.Commitment
	if c.Stalls.IsZero() {
		return assumedStall
	}
	return min(c.Stalls.Sub(c.Opened), assumedStall)
}
