package calls

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/btree"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// handTime is how long a task is kept for the one worker that it was handed to. If that
// worker has not claimed it by then, it may be dead, and the task is offered to all.
const handTime = 200 * time.Millisecond

// A dispatcher knows which live commitments no worker holds, and wakes one waiting call
// at a time for them. It only saves work: the tracker's draft says whether a task may be had, and
// the record who has it.
type dispatcher struct {
	inUse atomic.Bool // A pool has had a task, or a call has asked for some. Until then it keeps nothing.

	mu      sync.Mutex
	lines   map[inbox.Address]*line
	claimed map[uint64]*claimedTask
	handed  map[uint64]*handover
	changes uint64          // Counts the times that a task has come on offer.
	loading map[uint64]bool // While the store is being read, the commitments that have moved since.
}

// A line is the tasks on offer under one address, and the calls that wait for them.
type line struct {
	tasks   btree.Set[uint64]
	changed uint64 // When a task last came on offer, by the count of changes.
	waiters []*waiter
}

// A claimedTask comes on offer again when its timer fires.
type claimedTask struct {
	commitment.Standing
	lapse *time.Timer
}

// A handover is a task's being handed to a worker.
type handover struct{ over bool }

func (h *handover) inForce() bool { return h != nil && !h.over }

// A waiter is a call for tasks. The dispatcher's lock guards the last two fields.
type waiter struct {
	addresses []inbox.Address
	wake      chan struct{}

	looked  uint64 // When its last look began, by the count of changes.
	looking bool
}

func newWaiter(agent string, pools events.Pools) *waiter {
	return &waiter{addresses: inbox.Addresses(agent, pools), wake: make(chan struct{}, 1)}
}

func newDispatcher() *dispatcher {
	return &dispatcher{lines: map[inbox.Address]*line{}, claimed: map[uint64]*claimedTask{}, handed: map[uint64]*handover{}, loading: map[uint64]bool{}}
}

// load files the live commitments of a snapshot that was taken after inUse was set.
func (d *dispatcher) load(tx *state.Tx) {
	for id, s := range commitment.Standings(tx) {
		d.mu.Lock()
		if !d.loading[id] {
			d.file(id, s)
		}
		d.mu.Unlock()
	}
	if tx.Err() == nil {
		d.mu.Lock()
		d.loading = nil
		d.mu.Unlock()
	}
}

// update files commitments as they stand in a draft.
func (d *dispatcher) update(tx *state.Tx, moved map[uint64]struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id := range moved {
		if d.loading != nil {
			d.loading[id] = true
		}
		d.file(id, commitment.StandingOf(tx, id))
	}
}

// file puts a commitment where it belongs, and nowhere else. The caller holds mu.
func (d *dispatcher) file(id uint64, s commitment.Standing) {
	if held := d.claimed[id]; held != nil {
		held.lapse.Stop()
		delete(d.claimed, id)
	}
	delete(d.handed, id)
	for _, address := range []inbox.Address{s.Pool, s.Holder} {
		if l := d.lines[address]; l != nil {
			l.tasks.Delete(id)
			d.dropIfEmpty(address)
		}
	}
	switch left := time.Until(s.Until); {
	case !s.Live:
	case left > 0:
		held := &claimedTask{Standing: s}
		held.lapse = time.AfterFunc(left, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.claimed[id] == held {
				d.file(id, s)
			}
		})
		d.claimed[id] = held
	default:
		l := d.line(s.Holder)
		l.tasks.Insert(id)
		d.announce(l)
	}
}

func (d *dispatcher) line(address inbox.Address) *line {
	if d.lines[address] == nil {
		d.lines[address] = new(line)
	}
	return d.lines[address]
}

func (d *dispatcher) dropIfEmpty(address inbox.Address) {
	if l := d.lines[address]; l.tasks.Len() == 0 && len(l.waiters) == 0 {
		delete(d.lines, address)
	}
}

// announce notes that a task has come on offer in a line. The caller holds mu.
func (d *dispatcher) announce(l *line) {
	d.changes++
	l.changed = d.changes
	d.wakeOne(l)
}

// wakeOne wakes the call that has waited longest, of those that have yet to see what is
// on offer. Each wakes the next in its turn, for as long as a task is left. The caller holds mu.
func (d *dispatcher) wakeOne(l *line) {
	i := slices.IndexFunc(l.waiters, func(w *waiter) bool { return !w.looking && w.looked < l.changed })
	if i >= 0 && d.first(l, 0, false) != 0 {
		signal(l.waiters[i].wake)
	}
}

// first returns a line's oldest task past an id, or 0. The caller holds mu.
func (d *dispatcher) first(l *line, after uint64, evenIfHanded bool) (first uint64) {
	l.tasks.Ascend(after+1, func(id uint64) bool {
		if evenIfHanded || !d.handed[id].inForce() {
			first = id
		}
		return first == 0
	})
	return first
}

// join puts a call in line. It must leave again.
func (d *dispatcher) join(w *waiter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	w.looking = true
	for _, address := range w.addresses {
		l := d.line(address)
		l.waiters = append(l.waiters, w)
	}
}

func (d *dispatcher) leave(w *waiter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, address := range w.addresses {
		l := d.lines[address]
		l.waiters = slices.DeleteFunc(l.waiters, func(other *waiter) bool { return other == w })
		d.wakeOne(l)
		d.dropIfEmpty(address)
	}
}

// beginLook must come before the look reads anything.
func (d *dispatcher) beginLook(w *waiter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	w.looked, w.looking = d.changes, true
}

// endLook is for a look that found nothing.
func (d *dispatcher) endLook(w *waiter) {
	d.mu.Lock()
	w.looking = false
	d.mu.Unlock()
	d.passOn(w)
}

// passOn wakes the next call in each of a waiter's lines, if there is anything for it.
func (d *dispatcher) passOn(w *waiter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, address := range w.addresses {
		if l := d.lines[address]; l != nil {
			d.wakeOne(l)
		}
	}
}

// hasTasksFor reports whether a task is on offer under any of some addresses.
func (d *dispatcher) hasTasksFor(addresses []inbox.Address) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.ContainsFunc(addresses, func(a inbox.Address) bool { return d.lines[a] != nil && d.lines[a].tasks.Len() > 0 })
}

// next returns the oldest task past an id in a waiter's lines, or 0.
func (d *dispatcher) next(w *waiter, after uint64, evenIfHanded bool) (oldest uint64, from inbox.Address) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, address := range w.addresses {
		if id := d.first(d.lines[address], after, evenIfHanded); id != 0 && (oldest == 0 || id < oldest) {
			oldest, from = id, address
		}
	}
	return oldest, from
}

// following returns the oldest tasks past an id in whichever of a waiter's lines has that one next, up to a number.
func (d *dispatcher) following(w *waiter, after uint64, most int) (ids []uint64) {
	_, from := d.next(w, after, true)
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.lines[from]; l != nil && l.tasks.Len() >= leastRun {
		l.tasks.Ascend(after+1, func(id uint64) bool {
			ids = append(ids, id)
			return len(ids) < most
		})
	}
	return ids
}

// hand keeps a task from other calls for a time, and reports false if another has it.
// A task is kept only once, so that dead workers cannot hold it up one after another.
func (d *dispatcher) hand(id uint64, from inbox.Address) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.handed[id].inForce() || !d.lines[from].tasks.Contains(id) {
		return false
	}
	if d.handed[id] == nil {
		h := new(handover)
		d.handed[id] = h
		time.AfterFunc(handTime, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			if d.handed[id] == h {
				h.over = true
				d.announce(d.lines[from])
			}
		})
	}
	return true
}

// heldBy returns the tasks on which a worker's claim is in force, newest first.
func (d *dispatcher) heldBy(agent, worker string) (ids []uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, held := range d.claimed {
		if held.Worker == worker && held.Holder == inbox.Agent(agent) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids
}
