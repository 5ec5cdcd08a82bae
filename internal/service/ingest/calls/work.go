package calls

import (
	"context"
	"net/http"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

const (
	// slowLook is how long a look may take, as for an agent's trust, before the next call in line is woken too.
	slowLook = 20 * time.Millisecond
	// aliveTime is how long after its call a worker is taken to be alive.
	aliveTime = time.Second
	// searchStep is how many tasks a look goes through before it lets the tracker go on.
	searchStep = 500
)

// tasks claims a task only if it was there when the call came. A caller that has
// waited may have died meanwhile, so it is handed one to claim for itself.
func (s *server) tasks(ctx context.Context, from bus.Caller, r events.TasksRequest) (answer events.Tasks, _ error) {
	came := time.Now()
	if err := checkTasksRequest(r); err != nil {
		return answer, err
	}
	wrote, err := s.replyBehindFence(ctx, from, r)
	if wrote {
		s.announce(from, r)
		return events.Tasks{Replied: err == nil}, err
	}
	at, err := s.admitToTasks(ctx, from)
	if err != nil {
		return answer, err
	}
	s.announce(from, r)
	if r.Reply != nil {
		return s.replyAndTake(ctx, from, r, at, came)
	}
	if r.Resume {
		if answer.Tasks, err = s.held(ctx, from, r); len(answer.Tasks) > 0 || err != nil {
			return answer, err
		}
	}
	d, w := s.feed.dispatcher, newWaiter(from.Name, r.Pools)
	d.join(w)
	defer d.leave(w)
	mayClaim := r.Worker != "" && at.behind == 0 && time.Since(came) < aliveTime
	err = s.feed.notifier.poll(ctx, from, r.Wait, w.wake, nil, func(last bool) (_ bool, again time.Time, err error) {
		began, who := time.Now(), s.applicant(from.Name)
		if mayClaim {
			mayClaim = false
			answer, err = s.take(ctx, from, r, w, who, at.end)
		} else {
			answer.Tasks, err = s.offer(ctx, from, r, w, who, last && r.Worker == "")
		}
		if len(answer.Tasks) > 0 || err != nil {
			return true, again, err
		}
		d.endLook(w)
		if who.withheld { // Trust and trials change with no notification.
			again = time.Now().Add(max(gateTime, 10*time.Since(began)))
		}
		return false, again, nil
	})
	return answer, err
}

func (s *server) announce(from bus.Caller, r events.TasksRequest) {
	s.presence.announce(from.Name, inbox.Targets(r.Pools), min(time.Duration(r.Wait), events.MaxWait))
}

func checkTasksRequest(r events.TasksRequest) error {
	if err := checkPools(r.Pools); err != nil || r.Worker == "" && !r.Resume {
		return err
	}
	return checkName("worker", r.Worker)
}

// admitToTasks refuses a revoked agent, and makes sure that the dispatcher has every task stored before the call.
func (s *server) admitToTasks(ctx context.Context, from bus.Caller) (reach, error) {
	at, err := s.catchUpWithOperator(ctx, s.draft)
	if err == nil {
		err = s.loadDispatcher(ctx)
	}
	if err != nil {
		return at, err
	}
	var grant events.Grant
	err = s.tracker.Peek(ctx, func(tx *state.Tx) { grant, _ = commitment.GrantOf(tx, from.Name) })
	if grant.Revoked { // A server may let it in all the same, and it would wait for ever.
		err = bus.Errorf(http.StatusForbidden, "%s was revoked; `keepword agent add` lets it in again", from.Name)
	}
	return at, err
}

// loadForPools loads the dispatcher when a pool is next given a task, so that the first worker need not wait for that.
func (s *server) loadForPools(ctx context.Context) error {
	select {
	case <-s.feed.pooled:
		_ = s.loadDispatcher(ctx) // That worker's call would meet the fault again.
	case <-ctx.Done():
	}
	return nil
}

// loadDispatcher reads the live commitments, unless that has been done.
func (s *server) loadDispatcher(ctx context.Context) error {
	if s.loaded.Load() {
		return nil
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	if s.loaded.Load() {
		return nil
	}
	// What the tracker applied before this is in the store, and it tells of the rest.
	err := s.tracker.Do(ctx, func(*state.Tx) { s.feed.dispatcher.inUse.Store(true) })
	if err == nil {
		_, err = store.View(s.store, func(tx *state.Tx) bool { s.feed.dispatcher.load(tx); return true })
	}
	s.loaded.Store(err == nil)
	return err
}

// take claims the oldest task that the worker may have, unless that came after a sequence.
func (s *server) take(ctx context.Context, from bus.Caller, r events.TasksRequest, w *waiter, who *applicant, through uint64) (answer events.Tasks, err error) {
	if answer.Tasks, err = s.offer(ctx, from, r, w, who, false); len(answer.Tasks) == 0 || err != nil || answer.Tasks[0].Commitment.ID > through {
		return answer, err
	}
	wanted := claimOn(answer.Tasks[0], r)
	claim, wrote, err := s.bidBehindFence(ctx, from, who, wanted)
	if !wrote {
		claim, err = s.bid(ctx, from, who, wanted, nil, s.services.Bus.PublishShared)
	}
	if claim.Throttled { // It is the worker's own, but with a lease that has run out.
		return answer, errOverRate(from)
	}
	answer.Held = claim.Held
	if !answer.Held && err == nil {
		answer.Tasks, err = s.offer(ctx, from, r, w, who, false) // It lost a race, and can claim the next for itself.
	}
	return answer, err
}

func claimOn(task events.Task, r events.TasksRequest) events.ClaimRequest {
	return events.ClaimRequest{Commitment: task.Commitment.ID, Worker: r.Worker, Lease: r.Lease}
}

// offer returns the oldest tasks that an agent could claim, and hands it the first.
// If it only lists them, it hands over none and hides none.
func (s *server) offer(ctx context.Context, from bus.Caller, r events.TasksRequest, w *waiter, who *applicant, onlyList bool) (tasks []events.Task, _ error) {
	d := s.feed.dispatcher
	d.beginLook(w)
	defer time.AfterFunc(slowLook, func() { d.passOn(w) }).Stop()
	room := budget{listing.PageSize(r.Limit), answerBytes}
	for after, more := uint64(0), true; more && room.rows > 0; {
		var found *events.Commitment
		err := who.peek(ctx, func(tx *state.Tx) {
			found, more = s.search(tx, from, w, who, &after, onlyList, len(tasks) == 0 && !onlyList)
		})
		if err != nil {
			return nil, err
		}
		if found == nil {
			continue
		}
		s.readAhead(w, found.ID)
		task, err := s.describe(ctx, *found)
		switch {
		case err != nil:
			return nil, err
		case task.Request.Redacted: // Nobody could know what to do.
			continue
		case r.Worker != "":
			d.passOn(w)
			return []events.Task{task}, nil
		case !room.take(task):
			return tasks, nil
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// search moves after on to the next task that an agent could claim. It may stop short of one, with more to come.
func (s *server) search(tx *state.Tx, from bus.Caller, w *waiter, who *applicant, after *uint64, evenIfHanded, hand bool) (_ *events.Commitment, more bool) {
	if commitment.IsSuspended(tx, from.Name) {
		who.withheld = true
		return nil, false
	}
	d, may := s.feed.dispatcher, mayRead(tx, from, 0)
	for range searchStep {
		id, address := d.next(w, *after, evenIfHanded)
		if id == 0 {
			return nil, false
		}
		c, offered := commitment.Offer(tx, id, from.Name, time.Now())
		offered = offered && id != who.answering && may(c.Channel) && who.qualifies(tx, c)
		if who.mustAsk {
			return nil, !who.unsettled
		}
		*after = id
		if offered && (!hand || d.hand(id, address)) {
			return &c, true
		}
	}
	return nil, true
}

// held returns the tasks that a worker holds already.
func (s *server) held(ctx context.Context, from bus.Caller, r events.TasksRequest) (tasks []events.Task, _ error) {
	var held []events.Commitment
	err := s.tracker.Peek(ctx, func(tx *state.Tx) {
		may := mayRead(tx, from, 0)
		for _, id := range s.feed.dispatcher.heldBy(from.Name, r.Worker) {
			if c, _ := commitment.Get(tx, id); may(c.Channel) {
				held = append(held, c)
			}
		}
	})
	room := budget{listing.MaxLimit, answerBytes}
	for _, c := range held {
		task, err := s.describe(ctx, c)
		if err != nil {
			return nil, err
		}
		if !task.Request.Redacted && room.take(task) {
			tasks = append(tasks, task)
		}
	}
	return tasks, err
}

func (s *server) describe(ctx context.Context, c events.Commitment) (events.Task, error) {
	request, err := s.message(ctx, c.Request)
	task := events.Task{Commitment: c, Request: *request}
	if err == nil && c.ID != c.Request {
		task.Handoff, err = s.message(ctx, c.ID)
	}
	return task, err
}
