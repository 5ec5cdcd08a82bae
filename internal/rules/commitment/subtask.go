package commitment

import (
	"cmp"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// subtasks has those that opened from rules 2 on, by their parent's request and their own.
var subtasks = state.Named[Subtask]("subtasks")

// A Subtask is a child COMMAND through all its hand-offs.
type Subtask struct {
	Request       uint64 `json:"request"`
	CorrelationID string `json:"correlation_id"`
	Target        string `json:"target,omitzero"` // The one that it was first sent to.

	// These are zero while it is live: its last commitment, how that ended, and at which sequence.
	Commitment uint64       `json:"commitment,omitzero"`
	State      events.State `json:"state,omitzero"`
	Closed     uint64       `json:"closed,omitzero"`
}

func noteSubtask(tx *state.Tx, t *events.Transition) {
	if t.Kind != events.WordCommand || subtasks.IsOmitted(tx) {
		return
	}
	switch key := state.Key(state.Num(t.Parent), state.Num(t.Request)); {
	case isRequest(t):
		subtasks.Put(tx, key, newSubtask(t))
	case HasEnded(t.State):
		s, _ := subtasks.Get(tx, key)
		subtasks.Put(tx, key, s.endedBy(t))
	}
}

func newSubtask(t *events.Transition) Subtask {
	return Subtask{Request: t.Request, CorrelationID: t.CorrelationID, Target: targetOf(t.Commitment)}
}

func (s Subtask) endedBy(t *events.Transition) Subtask {
	s.Commitment, s.State, s.Closed = t.ID, t.State, t.Closed
	return s
}

// LiveSubtasks has the subtasks of each live request, oldest first. It takes the place of [Subtasks]
// for an attestor that has each fact before the next, and is under one version of the rules.
type LiveSubtasks map[uint64][]Subtask

// Follow notes a transition, once the attestor has had it.
func (l LiveSubtasks) Follow(t *events.Transition) {
	if HasEnded(t.State) {
		delete(l, t.Request)
	}
	switch {
	case t.Parent == 0 || t.Kind != events.WordCommand:
	case isRequest(t):
		l[t.Parent] = append(l[t.Parent], newSubtask(t))
	case HasEnded(t.State):
		siblings := l[t.Parent]
		if i, ok := slices.BinarySearchFunc(siblings, t.Request, func(s Subtask, request uint64) int { return cmp.Compare(s.Request, request) }); ok {
			siblings[i] = siblings[i].endedBy(t)
		}
	}
}

// A SubtasksQuery asks for the subtasks of a request as they stood when the
// message at Closed ended it, oldest first.
type SubtasksQuery struct {
	Request uint64 `json:"request"`
	Closed  uint64 `json:"closed"`
	After   string `json:"after,omitzero"` // The Next of the page before.
}

// AsOf returns the sequence that the tracker must have reached to answer.
func (q SubtasksQuery) AsOf() uint64 { return q.Closed }

// Subtasks answers q. Once the tracker has passed q.Closed, the answer never changes.
func Subtasks(tx *state.Tx, q SubtasksQuery) listing.Page[Subtask] {
	rows := subtasks.Scan(tx, state.Range{Prefix: state.Key(state.Num(q.Request), ""), After: q.After})
	page := listing.Take(rows, listing.Filter{Limit: listing.MaxLimit}, nil)
	for i, s := range page.Rows {
		if s.Closed > q.Closed {
			page.Rows[i] = Subtask{Request: s.Request, CorrelationID: s.CorrelationID, Target: s.Target}
		}
	}
	return page
}

// maxRestsOn bounds what [RestsOn] returns.
const maxRestsOn = 20000

// A Support is a fulfilled subtask that a DONE rests on.
type Support struct {
	Commitment uint64 `json:"commitment"`
	Since      uint64 `json:"since"` // The sequence of its parent's DONE.
}

// RestsOn returns the fulfilled subtasks below a fulfilled commitment, but for those that were
// fulfilled again. It does not look below one whose own checks bear it out.
func RestsOn(tx *state.Tx, c events.Commitment, hasChecks func(events.Commitment) bool) (all []Support) {
	for queue := []events.Commitment{c}; len(queue) > 0; queue = queue[1:] {
		parent, later := queue[0], map[string]bool{}
		if hasChecks(parent) {
			continue
		}
		for _, s := range subtasks.Scan(tx, state.Range{Prefix: state.Key(state.Num(parent.Request), ""), Reverse: true}) {
			if len(all) == maxRestsOn {
				return all
			}
			if s.State == events.StateFulfilled && !later[s.CorrelationID] {
				later[s.CorrelationID] = true
				child, _ := Get(tx, s.Commitment)
				all, queue = append(all, Support{s.Commitment, parent.Closed}), append(queue, child)
			}
		}
	}
	return all
}
