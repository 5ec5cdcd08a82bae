package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
)

const (
	// tasksAtOnce gives a worker that loses one task others to try for.
	tasksAtOnce = 8
	// maxChainedBytes is the largest reply that a call for tasks takes.
	maxChainedBytes = 16 << 10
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
	// Limit is how long a handler may take, not counting its waits in [Subtask] and
	// [Ask]. Past it the word is FAILURE, and a handler that has not returned is left
	// behind. The default is no limit.
	Limit time.Duration
}

// Serve calls handle for each task, those sent while the agent was down
// included, and says the word that fits what it returns. Meanwhile it sends
// STATUS, at least three times in each lease or timeout.
//
// Any number of workers may serve the same name or pool, and each task goes to
// one. If that worker dies, or cannot reach keepword for a whole lease, the task
// goes to another of the same name, so a handler must bear running again.
//
// Once ctx is done, Serve waits for the handlers, frees what they left undone,
// and returns nil. It returns an error if the agent is revoked.
func (a *Agent) Serve(ctx context.Context, w Work, handle Handler) error {
	if w.Concurrency < 0 || w.Lease < 0 || w.Limit < 0 {
		return errors.New("keepword: serve: the concurrency, the lease and the limit must not be negative")
	}
	k := &worker{Agent: a, id: rand.Text(), pools: w.Pools, lease: cmp.Or(w.Lease, events.DefaultLease), limit: w.Limit, handle: handle}
	k.chains = w.Concurrency <= 1
	defer k.freeAhead(ctx)
	var working sync.WaitGroup
	defer working.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()

	for slots := make(chan struct{}, max(w.Concurrency, 1)); ; {
		slots <- struct{}{}
		if ctx.Err() != nil {
			return nil
		}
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
	limit  time.Duration
	handle Handler
	inHand sync.Map // The ids of the commitments that it is working on.

	onlyOffers bool // keepword is of a release that does not claim a task as it offers it.

	// A worker with one task at a time asks for the next as it replies. It and its job then take turns with these.
	chains bool
	ahead  events.Tasks // What a reply was answered with.
	unsure bool         // That answer was lost, so it may hold a task that it does not know of.
}

// next waits for a task that the worker now holds.
func (k *worker) next(ctx context.Context) (events.Task, error) {
	for {
		// After an outage it is offered its own task, which it only claims again.
		running := map[uint64]bool{}
		for id := range k.inHand.Range {
			running[id.(uint64)] = true
		}
		offered, err := k.askForTasks(ctx)
		if err != nil {
			return events.Task{}, err
		}
		for _, task := range offered.Tasks {
			held := offered.Held
			if !held {
				held, err = k.claim(ctx, task, k.lease)
			}
			if err != nil || held && !running[task.Commitment.ID] {
				return task, err
			}
		}
	}
}

func (k *worker) askForTasks(ctx context.Context) (offered events.Tasks, err error) {
	offered, k.ahead = k.ahead, events.Tasks{}
	if len(offered.Tasks) > 0 {
		return offered, nil
	}
	plain := events.TasksRequest{Pools: k.pools, Limit: tasksAtOnce, Wait: pollTime}
	if !k.onlyOffers {
		claiming := plain
		claiming.Worker, claiming.Lease = k.id, events.Duration(k.lease)
		claiming.Resume, k.unsure = k.unsure, false
		again := claiming
		again.Resume = true
		offered, err = callOrRepeat[events.Tasks](ctx, k.Agent, events.CallTasks, claiming, again, pollTime)
		refusal, _ := errors.AsType[*statusError](err)
		if k.onlyOffers = refusal != nil && refusal.Status == http.StatusBadRequest; !k.onlyOffers {
			return offered, err
		}
	}
	return call[events.Tasks](ctx, k.Agent, events.CallTasks, plain, pollTime)
}

// replyAndAsk tries once to store a reply and take the next task in one call. It reports
// whether that settled the reply: it is stored, or the task is no longer this worker's.
func (k *worker) replyAndAsk(ctx context.Context, commitment uint64, reply events.Message) (settled bool) {
	event, err := k.own(reply).Encode()
	if err != nil || len(event) > maxChainedBytes || reply.Word == events.WordHandoff {
		return false
	}
	request := events.TasksRequest{Pools: k.pools, Worker: k.id, Lease: events.Duration(k.lease), Reply: &events.TaskReply{Commitment: commitment, Event: event}}
	k.ahead, err = callOnce[events.Tasks](ctx, k.Agent, events.CallTasks, request)
	k.unsure = err != nil
	return err == nil
}

// freeAhead gives back a task that was claimed just as serving stopped. If that fails, the lease frees it.
func (k *worker) freeAhead(ctx context.Context) {
	if k.ahead.Held {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), graceTime)
		defer cancel()
		_, _ = k.claim(ctx, k.ahead.Tasks[0], time.Millisecond)
	}
}

func (k *worker) claim(ctx context.Context, task events.Task, lease time.Duration) (held bool, _ error) {
	c, err := call[events.Claim](ctx, k.Agent, events.CallClaim,
		events.ClaimRequest{Commitment: task.Commitment.ID, Worker: k.id, Lease: events.Duration(lease)}, 0)
	return c.Held, err
}
