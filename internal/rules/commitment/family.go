package commitment

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// From rules 2 on, this file follows a request and its children. It keeps counts,
// so that no message costs more for the size or depth of its family. A child
// that opened under rules 1 has no row here, and counts as none.

// maxAncestors is how far up a loop of delegations is looked for.
const maxAncestors = 32

var (
	families = state.Numbered[family]("family")   // By the parent's request.
	parents  = state.Numbered[uint64]("parent")   // The parent's request, by the child's.
	orphans  = state.Numbered[struct{}]("orphan") // The requests that have had the finding orphaned_subtask.
)

// A family is what a request's children mean for it.
type family struct {
	HasSubtasks bool
	Holding     int       // How many live children hold its clock.
	Released    time.Time // When that last fell to none.
	Owing       stopwatch // Runs while its requester owes a child.
	Abandoned   time.Time // When it ended, unless it was fulfilled.
}

func familyOf(tx *state.Tx, request uint64) family {
	f, _ := families.Get(tx, request)
	return f
}

// A stopwatch adds up the time for which a count is above zero.
type stopwatch struct {
	Count   int
	Changed time.Time
	Nanos   int64 // Up to Changed.
}

func (s stopwatch) until(t time.Time) time.Duration {
	if s.Count == 0 {
		return time.Duration(s.Nanos)
	}
	return time.Duration(s.Nanos) + t.Sub(s.Changed)
}

func (s stopwatch) add(n int, at time.Time) stopwatch {
	return stopwatch{s.Count + n, at, int64(s.until(at))}
}

// holdsClock reports whether a child, sent to target, is one that its parent may wait
// for. If the parent has a timeout, the wait must be bounded or be the requester's own.
func holdsClock(child events.Commitment, target string, parent events.Commitment) bool {
	bounded := child.Timeout > 0 || !child.Deadline.IsZero()
	return target != child.Requester && (parent.Timeout == 0 || bounded || target == parent.Requester)
}

// liveParent returns the commitment that c's parent has come to, or nil unless that is live. It is only peeked at.
func liveParent(tx *state.Tx, c *events.Commitment) *record {
	if c.Parent == 0 || !parents.Has(tx, c.Request) {
		return nil
	}
	var ref events.Ref
	if first := commitments.Peek(tx, c.Parent); first != nil {
		ref = first.Ref
	}
	id, _ := newest.Get(tx, ref)
	if parent := commitments.Peek(tx, id); parent != nil && parent.Request == c.Parent && parent.State.Live() {
		return parent
	}
	return nil
}

// owesParent reports whether an agent is now the obligor of c's parent.
func owesParent(tx *state.Tx, agent string, c *events.Commitment) bool {
	parent := liveParent(tx, c)
	return parent != nil && parent.Obligor == agent
}

// checkDelegation looks for a loop in the request m and its ancestors.
func (d *decision) checkDelegation(m *events.Message, parent uint64) {
	if parent == 0 || m.Target == "" {
		return
	}
	alike := 1
	for n := 0; n < maxAncestors && parent != 0; n++ {
		ancestor, _ := Get(d.tx, parent)
		if ancestor.Requester == m.Sender && targetOf(ancestor) == m.Target {
			alike++
		}
		if ancestor.ID != 0 && ancestor.Parent == 0 {
			break // It has no row to look for.
		}
		parent, _ = parents.Get(d.tx, parent)
	}
	if alike == d.loop() {
		d.find(events.FindingDelegationLoop, d.Seq, "%s has asked %s %d times in one chain of subtasks, now in %q, so the work may be going round in a circle. "+
			"One of them should do it, or use FAILURE.", m.Sender, m.Target, alike, m.CorrelationID)
	}
}

// checkOrphan looks for work on a subtask that its parent has no more use for.
func (d *decision) checkOrphan(m *events.Message, c events.Commitment) {
	if c.Parent == 0 || c.Kind != events.WordCommand || !parents.Has(d.tx, c.Request) {
		return
	}
	ended := familyOf(d.tx, c.Parent).Abandoned
	if ended.IsZero() || !d.clock.After(after(ended, d.settings.Grace)) || orphans.Has(d.tx, c.Request) {
		return
	}
	parent := Latest(d.tx, c.Parent)
	d.findAgainst(c.Requester, events.FindingOrphanedSubtask, c.ID, "%s left its subtask %q running after %q was %s, and %s has sent %s for it since. "+
		"When a task ends, CANCEL its subtasks.", c.Requester, c.CorrelationID, parent.CorrelationID, parent.State, m.Sender, m.Word)
}

// followFamily applies what a transition at a time means for its children and its parent.
func followFamily(tx *state.Tx, partition int, t *events.Transition, at time.Time) {
	if HasEnded(t.State) && t.State != events.StateFulfilled {
		if f, ok := families.Get(tx, t.Request); ok {
			f.Abandoned = at
			families.Put(tx, t.Request, f)
		}
	}
	if t.Parent == 0 || t.State == events.StateAcknowledged {
		return
	}
	if isRequest(t) {
		parents.Put(tx, t.Request, t.Parent)
	}
	if parents.Has(tx, t.Request) {
		noteSubtask(tx, t)
		countChild(tx, partition, t, at)
	}
}

// isRequest reports whether a COMMAND or QUERY caused t.
func isRequest(t *events.Transition) bool { return t.State == events.StateOpen && t.Previous == 0 }

// HasEnded reports whether a commitment in a state is the last of its request.
func HasEnded(s events.State) bool { return !s.Live() && s != events.StateDelegated }

// countChild counts a child's commitment as it opens or closes, and stops or
// restarts its parent's clock.
func countChild(tx *state.Tx, partition int, t *events.Transition, at time.Time) {
	parent := liveParent(tx, &t.Commitment)
	if parent == nil {
		return
	}
	f, step := familyOf(tx, t.Parent), -1
	if t.State == events.StateOpen {
		step = 1
	}
	f.HasSubtasks = f.HasSubtasks || t.Kind == events.WordCommand
	if targetOf(t.Commitment) == parent.Requester {
		f.Owing = f.Owing.add(step, at)
	}
	if t.Holds && (isRequest(t) || HasEnded(t.State)) {
		f.Holding += step
	}
	if waiting := f.Holding > 0; waiting != parent.Waiting {
		if !waiting {
			f.Released = at
		}
		moved := *parent
		moved.Waiting = waiting
		restartTimer(&moved.Commitment, at, terms.Settings(tx, partition).Stall)
		stopTimer(tx, partition, &parent.Commitment)
		startTimer(tx, partition, &moved.Commitment)
		commitments.Put(tx, moved.ID, moved)
	}
	families.Put(tx, t.Parent, f)
}
