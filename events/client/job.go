package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/keepword/keepword/events"
)

// graceTime is how long a last word is tried for once serving has stopped.
const graceTime = 5 * time.Second

var errTimeOver = errors.New("keepword: the handler's time is over")

// A job is a task in hand. Everything that is said about it passes through here,
// and only while it is still owed.
type job struct {
	*worker
	task    events.Task
	started time.Time
	clock   *stopwatch

	// lasting outlives serving by graceTime. What must not be given up halfway is said under it.
	lasting context.Context
	// active is lasting, until the job is stopped.
	active  context.Context
	cancel  context.CancelCauseFunc
	stopped atomic.Bool

	// turn is a lock that can be waited for under a context. It keeps any STATUS
	// from landing after the reply, and guards what follows.
	turn               chan struct{}
	lastBeat, lastNews time.Time
	artefacts          []events.Artefact
	children           map[events.OutcomeRequest]events.Word // Those not yet seen to end.
	asked              map[string]int                        // How often each request has been made, by its digest.
}

// do works on a task, and has the last word on it.
func (k *worker) do(serving context.Context, task events.Task) {
	lasting, done := outlive(serving, graceTime)
	defer done()
	active, cancel := context.WithCancelCause(lasting)
	defer cancel(nil)
	now := time.Now()
	j := &job{
		worker: k, task: task, started: now, clock: startStopwatch(), lasting: lasting, active: active, cancel: cancel,
		turn: make(chan struct{}, 1), lastBeat: now, lastNews: now, children: map[events.OutcomeRequest]events.Word{}, asked: map[string]int{},
	}
	working, release := j.bind(context.WithValue(serving, jobKey{}, j))
	defer release()

	awaitWatch := j.watchIfSlow()
	defer awaitWatch()

	reply := j.attemptWithinLimit(working)
	switch {
	case !j.stop(errTimeOver):
		// It is no longer this worker's, so there is nothing to say.
	case serving.Err() != nil && !succeeded(reply):
		j.free()
	default:
		j.conclude(reply, serving.Err() == nil)
	}
	<-working.Done() // So that a handler which was left behind sees why, and not release's cause.
}

// stop ends the handler's context, and reports whether this call was the first to.
func (j *job) stop(cause error) bool {
	first := j.stopped.CompareAndSwap(false, true)
	if first {
		j.cancel(cause)
	}
	return first
}

// bind returns a context that also ends when the job is stopped.
func (j *job) bind(ctx context.Context) (context.Context, context.CancelFunc) {
	bound, cancel := context.WithCancelCause(ctx)
	unbind := context.AfterFunc(j.active, func() { cancel(context.Cause(j.active)) })
	return bound, func() { unbind(); cancel(nil) }
}

// inTurn calls say once nothing else is being said about the task.
func (j *job) inTurn(ctx context.Context, say func() error) error {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
		return say()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (j *job) attemptWithinLimit(ctx context.Context) events.Message {
	if j.limit == 0 {
		return j.attempt(ctx)
	}
	attempted := make(chan events.Message, 1)
	go func() { attempted <- j.attempt(ctx) }()
	for elapsed := time.Duration(0); elapsed < j.limit; elapsed, _ = j.clock.read() {
		select {
		case reply := <-attempted:
			return reply
		case <-time.After(max(j.limit-elapsed, leastWait)):
		}
	}
	return events.Message{Word: events.WordFailure, Content: fmt.Sprintf("the handler ran past its limit of %s", j.limit)}
}

func (j *job) attempt(ctx context.Context) events.Message {
	result, err := j.run(ctx)
	if err == nil && tooLarge(result.Content) {
		name := fmt.Sprintf("results/%x", sha256.Sum256([]byte(result.Content)))
		if err = j.attach(j.active, name, []byte(result.Content)); err != nil {
			word := replyTo(j.task.Commitment.Kind, result, nil).Word
			err = fmt.Errorf("the %s could not be sent, since it is too large for a message: %w", word, err)
		}
		result.Content = excerpt(result.Content, name, j.task.Request.Expect.Contains)
	}
	return replyTo(j.task.Commitment.Kind, result, err)
}

func (j *job) run(ctx context.Context) (_ Result, err error) {
	defer func() {
		if v := recover(); v != nil {
			slog.Error("keepword: a handler panicked", "agent", j.name, "panic", v, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	return j.handle(ctx, j.task)
}

func succeeded(reply events.Message) bool {
	return reply.Word == events.WordDone || reply.Word == events.WordResponse
}

// conclude says the last word, unless the task has meanwhile ended or passed to another.
func (j *job) conclude(reply events.Message, wantsMore bool) {
	err := j.inTurn(j.lasting, func() error {
		reply.ID = fmt.Sprintf("reply/%d/%s", j.task.Commitment.ID, j.id)
		if succeeded(reply) {
			reply.Artefacts = slices.Concat(reply.Artefacts, j.artefacts)
		}
		if wantsMore && j.chains && !j.onlyOffers && len(j.children) == 0 && j.replyAndAsk(j.lasting, j.task.Commitment.ID, j.about(reply)) {
			return nil
		}
		if err := j.confirm(j.lasting); err != nil {
			return err
		}
		j.withdraw(events.WordQuery)
		if reply.Word != events.WordDone { // A DONE over a live subtask is for keepword to judge. Cancelling that would hide it.
			j.withdraw(events.WordCommand)
		}
		return j.sendReply(reply)
	})
	if errors.Is(err, errNotOwed) {
		j.withdrawIfEnded()
	} else if err != nil {
		slog.Error("keepword: a reply was not stored, so its task will be offered again", "agent", j.name, "error", err)
	}
}

func (j *job) sendReply(m events.Message) error {
	err := j.Send(j.lasting, j.about(m))
	if invalid, ok := errors.AsType[*events.InvalidError](err); ok {
		failure := events.Message{ID: m.ID, Word: events.WordFailure, Content: fmt.Sprintf("the %s could not be sent: %v", m.Word, invalid)}
		return j.Send(j.lasting, j.about(failure))
	}
	return err
}

// about addresses m as a reply to the task's request.
func (j *job) about(m events.Message) events.Message {
	m.Channel, m.CorrelationID = j.task.Commitment.Channel, j.task.Commitment.CorrelationID
	m.InReplyTo, m.TraceParent = j.task.Request.ID, j.task.Request.TraceParent
	return m
}

// outlive returns a context that ends a while after ctx does.
func outlive(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}
