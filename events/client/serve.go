package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
)

const (
	// tasksAtOnce gives a worker that loses one task others to try for.
	tasksAtOnce = 8
	// graceTime is how long a last word is tried for once serving has stopped.
	graceTime = 5 * time.Second
	leastBeat = 50 * time.Millisecond
)

// Work says what an agent takes on. The zero value takes the requests that name
// the agent, one at a time.
type Work struct {
	events.Pools
	// Concurrency is the most tasks in hand at once.
	Concurrency int
	// Lease is how long a task waits for a worker that has gone silent. The
	// default is [events.DefaultLease].
	Lease time.Duration
}

// Serve calls handle for each task, those sent while the agent was down
// included, and says the word that fits what it returns. Meanwhile it sends
// STATUS, three times in each lease or timeout.
//
// Any number of workers may serve the same name or pool, and each task goes to
// one. If that worker dies, or cannot reach keepword for a whole lease, the task
// goes to another of the same name, so a handler must bear running again.
//
// Once ctx is done, Serve waits for the handlers, frees what they left undone,
// and returns nil.
func (a *Agent) Serve(ctx context.Context, w Work, handle Handler) error {
	if w.Concurrency < 0 || w.Lease < 0 {
		return errors.New("keepword: serve: the concurrency and the lease must not be negative")
	}
	k := &worker{Agent: a, id: rand.Text(), pools: w.Pools, lease: cmp.Or(w.Lease, events.DefaultLease), handle: handle}
	var working sync.WaitGroup
	defer working.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()

	for slots := make(chan struct{}, max(w.Concurrency, 1)); ; {
		slots <- struct{}{}
		task, err := k.next(serving)
		if err != nil {
			return unless(ctx, err)
		}
		k.inHand.Store(task.Commitment.ID, nil)
		working.Go(func() {
			defer func() { <-slots }()
			defer k.inHand.Delete(task.Commitment.ID)
			k.do(serving, task)
		})
	}
}

// unless drops an error that only says that ctx is done.
func unless(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// A worker is one call of Serve.
type worker struct {
	*Agent
	id     string
	pools  events.Pools
	lease  time.Duration
	handle Handler
	inHand sync.Map // The ids of the commitments that it is working on.
}

// next waits for a task that the worker now holds.
func (k *worker) next(ctx context.Context) (events.Task, error) {
	for {
		offered, err := call[events.Tasks](ctx, k.Agent, events.CallTasks, events.TasksRequest{Pools: k.pools, Limit: tasksAtOnce, Wait: pollTime}, pollTime)
		if err != nil {
			return events.Task{}, err
		}
		for _, task := range offered.Tasks {
			// After an outage it is offered its own task, which it only claims again.
			_, running := k.inHand.Load(task.Commitment.ID)
			if held, err := k.claim(ctx, task, k.lease); err != nil || held && !running {
				return task, err
			}
		}
	}
}

func (k *worker) claim(ctx context.Context, task events.Task, lease time.Duration) (held bool, _ error) {
	c, err := call[events.Claim](ctx, k.Agent, events.CallClaim,
		events.ClaimRequest{Commitment: task.Commitment.ID, Worker: k.id, Lease: events.Duration(lease)}, 0)
	return c.Held, err
}

// do works on a task, and has the last word on it.
func (k *worker) do(ctx context.Context, task events.Task) {
	last, done := outlive(ctx, graceTime)
	defer done()
	working, abandon := context.WithCancel(ctx)
	defer abandon()

	// The last beat must be stored before the reply is, or it would be a finding.
	finished := make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() {
		if !k.beat(last, task, finished) {
			abandon()
		}
	})
	result, err := k.run(working, task)
	close(finished)
	beating.Wait()

	switch {
	case err == nil || working.Err() == nil:
		k.reply(last, task, replyTo(task.Commitment.Kind, result, err))
	case ctx.Err() != nil:
		_, _ = k.claim(last, task, time.Millisecond) // If that fails, the lease frees the task.
	}
}

// beat renews the claim until the work is finished, and reports whether it still held.
func (k *worker) beat(ctx context.Context, task events.Task, finished <-chan struct{}) bool {
	every := max(min(k.lease, cmp.Or(time.Duration(task.Commitment.Timeout), k.lease))/3, leastBeat)
	for {
		select {
		case <-finished:
			return true
		case <-time.After(every):
		}
		if held, _ := k.claim(ctx, task, k.lease); !held {
			return false
		}
	}
}

func (k *worker) run(ctx context.Context, task events.Task) (_ Result, err error) {
	defer func() {
		if v := recover(); v != nil {
			slog.Error("keepword: a handler panicked", "agent", k.name, "panic", v, "stack", string(debug.Stack()))
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	return k.handle(ctx, task)
}

func (k *worker) reply(ctx context.Context, task events.Task, m events.Message) {
	send := func(m events.Message) error {
		c := task.Commitment
		m.ID, m.Channel, m.CorrelationID = fmt.Sprintf("reply/%d/%s", c.ID, k.id), c.Channel, c.CorrelationID
		m.TraceParent = task.Request.TraceParent
		return k.Send(ctx, m)
	}
	err := send(m)
	if invalid, ok := errors.AsType[*events.InvalidError](err); ok {
		err = send(events.Message{Word: events.WordFailure, Content: fmt.Sprintf("the %s could not be sent: %v", m.Word, invalid)})
	}
	if err != nil {
		slog.Error("keepword: a reply was not stored, so its task will be offered again", "agent", k.name, "error", err)
	}
}

// outlive returns a context that ends a while after ctx does.
func outlive(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { stop(); cancel() }
}
