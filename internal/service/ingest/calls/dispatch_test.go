package calls

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
)

var repairs = inbox.Pool("role:repairs")

// A queue is calls that wait in one line of a dispatcher.
type queue struct {
	*dispatcher
	waiters []*waiter
}

func newQueue(calls int) queue {
	q := queue{dispatcher: newDispatcher()}
	for range calls {
		w := &waiter{addresses: []inbox.Address{repairs}, wake: make(chan struct{}, 1)}
		q.join(w)
		q.beginLook(w)
		q.endLook(w)
		q.waiters = append(q.waiters, w)
	}
	return q
}

// open files the one task.
func (q queue) open(claimedFor time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.file(1, commitment.Standing{Live: true, Holder: repairs, Pool: repairs, Until: time.Now().Add(claimedFor)})
}

// wantWoken checks which calls have been woken since it last looked.
func (q queue) wantWoken(t *testing.T, want ...int) {
	t.Helper()
	synctest.Wait()
	var woken []int
	for n, w := range q.waiters {
		if len(w.wake) > 0 {
			<-w.wake
			woken = append(woken, n)
		}
	}
	if !slices.Equal(woken, want) {
		t.Fatalf("the calls %v were woken, want %v", woken, want)
	}
}

// handTo ends a call with the oldest task.
func (q queue) handTo(t *testing.T, call int) {
	t.Helper()
	w := q.waiters[call]
	q.beginLook(w)
	if id, from := q.next(w, 0, false); id == 0 || !q.hand(id, from) {
		t.Fatalf("call %d finds no task", call)
	}
	q.leave(w)
}

func TestATaskWakesOneCallAndIsKeptForItOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(3)
		q.open(0)
		q.wantWoken(t, 0)
		q.handTo(t, 0)
		q.wantWoken(t)

		time.Sleep(handTime) // Its worker claims nothing.
		q.wantWoken(t, 1)
		q.handTo(t, 1)
		q.wantWoken(t, 2)
	})
}

func TestACallThatMayNotHaveATaskWakesTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(2)
		q.open(0)
		for n, w := range q.waiters {
			q.wantWoken(t, n)
			q.beginLook(w)
			q.endLook(w)
		}
		q.wantWoken(t)
	})
}

func TestATaskIsOnOfferOnceItsLatestClaimLapses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQueue(2)
		q.open(time.Second)
		q.open(2 * time.Second)
		time.Sleep(time.Second)
		q.wantWoken(t)
		time.Sleep(time.Second)
		q.wantWoken(t, 0)
	})
}
