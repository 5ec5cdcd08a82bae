package traces

import (
	"cmp"
	"slices"
)

// A place is where the receiver of a hand-off is looked for: the runs under one
// caller that have one name, or any if that is empty.
type place struct {
	caller *run
	name   string
}

// linkRuns joins each run that hands off to the one that went on, and each subtask to its caller.
func (t *tree) linkRuns() {
	places, order := map[place][]*run{}, map[*run]int{}
	for i, r := range t.runs {
		order[r] = i
		if !r.Told {
			for _, p := range []place{{r.caller, alike(r.Name)}, {r.caller, ""}} {
				places[p] = append(places[p], r)
			}
		}
	}
	receivers := map[*node]*run{}
	for _, r := range t.runs {
		for _, h := range r.tools {
			if r.Told || !h.handsOff() {
				continue
			}
			// Most frameworks run the receiver beside the sender, and some inside it. A
			// hand-off's own status says nothing, since one that failed may have happened.
			for _, p := range []place{{r.caller, alike(h.To)}, {r, alike(h.To)}} {
				runs := places[p]
				i, _ := slices.BinarySearchFunc(runs, h.Start, func(r *run, start int64) int { return cmp.Compare(r.Start, start) })
				for i < len(runs) && order[runs[i]] <= order[r] && p.caller != r {
					i++
				}
				if i < len(runs) && !runs[i].received && order[runs[i]] > order[r] {
					receivers[h], runs[i].received = runs[i], true
					break
				}
			}
		}
	}
	t.joinSupervisors(receivers)
	for _, r := range t.runs {
		for _, h := range r.tools {
			switch to := receivers[h]; {
			case to == nil:
			case r.next == nil:
				r.next, r.handoff = to, h
			default: // Only one can hold the request, so the others work for the sender.
				to.caller, to.received = r, false
			}
		}
	}
	for _, r := range t.runs {
		if r.caller != nil && !r.received {
			r.caller.subtasks = append(r.caller.subtasks, r)
		}
	}
}

func (n *node) handsOff() bool { return n.Kind == Handoff || n.Transfer }

// joinSupervisors makes one run of those of a graph that hands off and then runs again
// unasked. It never let go of the request, so those that it handed to did subtasks.
func (t *tree) joinSupervisors(receivers map[*node]*run) {
	waiting, joined := map[place]*run{}, map[*run]*run{}
	settled := map[*run]int{} // How many of a run's tools have been looked at.
	for _, r := range t.runs {
		if !r.inGraph || r.Told {
			continue
		}
		p := place{r.caller, r.Name}
		first := waiting[p]
		if first == nil || r.received {
			first = r
		} else {
			for _, h := range first.tools[settled[first]:] {
				if to := receivers[h]; to != nil {
					to.caller, to.received = first, false
					delete(receivers, h)
				}
			}
			settled[first], joined[r] = len(first.tools), first
			first.models, first.tools = append(first.models, r.models...), append(first.tools, r.tools...)
			first.End, first.Failed, first.Stopped, first.Error = r.End, r.Failed, r.Stopped, r.Error
			first.Halt, first.halted, first.crash = r.Halt, r.halted, r.crash
			first.maybe = append(first.maybe, r.maybe...)
			first.parts = append(first.parts, r.node)
		}
		delete(waiting, p)
		if slices.ContainsFunc(r.tools, (*node).handsOff) {
			waiting[p] = first
		}
	}
	t.runs = slices.DeleteFunc(t.runs, func(r *run) bool { return joined[r] != nil })
	for _, r := range t.runs {
		r.caller = cmp.Or(joined[r.caller], r.caller)
	}
}

// lostHandoff returns the hand-off that a run ended with, if nobody is seen to go on from it.
func (r *run) lostHandoff() *node {
	if len(r.tools) == 0 || r.next != nil || r.Failed || r.Stopped {
		return nil
	}
	h := r.tools[len(r.tools)-1]
	if !h.handsOff() || len(r.models) > 0 && r.models[len(r.models)-1].Start > h.End {
		return nil
	}
	return h
}

// unanswered is lostHandoff, if that surely was one and went well. The receiver then still owes.
func (r *run) unanswered() *node {
	if h := r.lostHandoff(); h != nil && h.Kind == Handoff && !h.Failed {
		return h
	}
	return nil
}
