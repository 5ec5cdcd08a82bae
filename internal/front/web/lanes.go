package web

import (
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
)

// laneHeight is in pixels, as in the style sheet.
const laneHeight = 40

// A lane is one holder's spell with a task, as a row of the drawing. Across it
// run the steps of the whole tree, evenly spaced in the order of the record, so
// that a quick hand-off shows as well as a long wait.
type lane struct {
	Holder   string
	Subtask  string // The correlation id, for a subtask.
	Tone     tone
	From, To float64 // Shares of the width.
	// Origin is how far down the lane is that it came from: negative, in pixels
	// from its own top. The first lane has none.
	Origin int
	Handed bool // It came by HANDOFF.
	End    events.State
	Marks  []mark
}

// A mark is one step on a lane.
type mark struct {
	At   float64
	Word events.Word
}

// A drawing lays out the lanes of a tree of tasks.
type drawing struct {
	order      []uint64 // The sequences of every step.
	lanes      []lane
	standingOf func(commitment.Task) standing
}

func lanesOf(task commitment.Task, standingOf func(commitment.Task) standing) []lane {
	d := drawing{order: slices.Compact(slices.Sorted(slices.Values(sequences(task)))), standingOf: standingOf}
	d.add(task, -1)
	return d.lanes
}

func sequences(task commitment.Task) (seqs []uint64) {
	for _, step := range task.Steps {
		seqs = append(seqs, step.Seq)
	}
	for _, sub := range task.Subtasks {
		seqs = append(seqs, sequences(sub)...)
	}
	return seqs
}

// place leaves the last column for what is still going on.
func (d *drawing) place(seq uint64) float64 {
	i, _ := slices.BinarySearch(d.order, seq)
	return float64(i) / float64(len(d.order))
}

// add draws a task that was asked for in the lane at index origin, if any. Each
// subtask goes under the holder that asked for it.
func (d *drawing) add(task commitment.Task, origin int) {
	subtask, pending := origin >= 0, task.Subtasks
	all := spells(task.Steps)
	for i, spell := range all {
		l := d.laneOf(spell)
		l.Handed = i > 0
		if origin >= 0 {
			l.Origin = (origin-len(d.lanes))*laneHeight + laneHeight/2
		}
		if subtask {
			l.Subtask = task.Commitment.CorrelationID
		}
		last := i == len(all)-1
		if !last {
			l.To, l.Tone, l.End = d.place(all[i+1][0].Seq), plain, events.StateDelegated
		} else {
			l.Tone = d.standingOf(task).Tone
			if l.End.Live() {
				l.To = 1
			}
		}
		origin, d.lanes = len(d.lanes), append(d.lanes, l)
		for ; len(pending) > 0 && (last || pending[0].Steps[0].Seq < all[i+1][0].Seq); pending = pending[1:] {
			d.add(pending[0], origin)
		}
	}
}

func (d *drawing) laneOf(spell []commitment.Step) lane {
	last := spell[len(spell)-1]
	l := lane{Holder: last.Holder, From: d.place(spell[0].Seq), To: d.place(last.Seq), End: last.State}
	for _, step := range spell {
		l.Marks = append(l.Marks, mark{d.place(step.Seq), step.Word})
	}
	return l
}

// spells splits a task's steps at each hand-off.
func spells(steps []commitment.Step) (all [][]commitment.Step) {
	for i, step := range steps {
		if i == 0 || step.Commitment != steps[i-1].Commitment {
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], step)
	}
	return all
}
