package judge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/tidwall/btree"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// faults has each commitment's attestations that make a subtask one that went wrong.
var faults = state.Numbered[[]fault]("fault")

type fault struct {
	Attestation uint64
	Seq         uint64 // Of the record that caused it.
}

func noteFault(tx *state.Tx, seq uint64, a events.Attestation) {
	if a.Verdict == events.Flagged || a.Verdict == events.Challenged && a.Reviewer == a.Requester {
		faults.Update(tx, a.Commitment, func(earlier []fault) []fault { return append(slices.Clip(earlier), fault{a.ID, seq}) })
	}
}

// A subtask is one as its parent's DONE finds it.
type subtask struct {
	commitment.Subtask
	wrong    uint64 // The sequence at which it went wrong, or 0.
	replaces bool
	replaced bool
}

// wentWrong returns the sequence at which s went wrong, or 0. For one that was
// CANCELLED, that holds only if it replaced another.
func wentWrong(tx *state.Tx, s commitment.Subtask) uint64 {
	if s.State != events.StateFulfilled {
		return s.Closed
	}
	found, _ := faults.Get(tx, s.Commitment)
	for _, f := range found {
		if a, _ := Get(tx, f.Attestation); !a.Revoked {
			return f.Seq
		}
	}
	return 0
}

// checkSubtasks reports whether a DONE has a subtask unfinished, and makes the finding if so.
func (j Judge) checkSubtasks(ctx context.Context, d *decision, t *events.Transition) (bool, error) {
	rows, err := listing.Collect(ctx, listing.Filter{}, func(ctx context.Context, f listing.Filter) (listing.Page[commitment.Subtask], error) {
		return j.Record.Subtasks(ctx, commitment.SubtasksQuery{Request: t.Request, Closed: t.Closed, After: f.After})
	})
	if err != nil {
		return false, err
	}
	all := make([]*subtask, len(rows))
	for i, s := range rows {
		all[i] = &subtask{Subtask: s, wrong: wentWrong(d.tx, s)}
	}
	markReplaced(all)
	left := slices.DeleteFunc(all, func(s *subtask) bool { return s.State != "" && (!s.isWrong() || s.replaced) })
	if len(left) == 0 {
		return false, nil
	}
	more := ""
	if len(left) > 1 {
		more = fmt.Sprintf(", the first of %d that were unfinished", len(left))
	}
	d.find(events.FindingUnfinishedSubtask, t.Ref, t.ID, t.Agent, "%s said DONE for %q while its subtask %q %s%s. "+
		"Wait for a live subtask or CANCEL it, and retry one that went wrong under the same correlation id, or use FAILURE.",
		t.Agent, t.CorrelationID, left[0].CorrelationID, left[0].standing(), more)
	return true, nil
}

func (s *subtask) isWrong() bool {
	return s.wrong != 0 && (s.State != events.StateCancelled || s.replaces)
}

func (s *subtask) standing() string {
	switch s.State {
	case "":
		return "was still live"
	case events.StateFulfilled:
		return "had a reply that was flagged or challenged"
	case events.StateCancelled:
		return "was a retry that had been CANCELLED"
	}
	return "had " + string(s.State)
}

// markReplaced goes through subtasks in order of opening, and has each replace
// one that had gone wrong by then.
func markReplaced(all []*subtask) {
	going := slices.DeleteFunc(slices.Clone(all), func(s *subtask) bool { return s.wrong == 0 })
	slices.SortFunc(going, func(a, b *subtask) int { return cmp.Compare(a.wrong, b.wrong) })
	byID, byTarget := queues{}, queues{}
	for _, s := range all {
		// An expiry has the sequence of the message that it came just before.
		for ; len(going) > 0 && going[0].wrong <= s.Request; going = going[1:] {
			if w := going[0]; w.isWrong() {
				byID.add(w.CorrelationID, w)
				byTarget.add(w.Target, w)
			}
		}
		if w := cmp.Or(byID.oldest(s.CorrelationID), byTarget.oldest(s.Target)); w != nil {
			s.replaces, w.replaced = true, true
			byID[w.CorrelationID].Delete(w.Request)
			byTarget[w.Target].Delete(w.Request)
		}
	}
}

// queues holds the subtasks that wait to be replaced, under a name and in order of opening.
type queues map[string]*btree.Map[uint64, *subtask]

func (q queues) add(name string, s *subtask) {
	if q[name] == nil {
		q[name] = new(btree.Map[uint64, *subtask])
	}
	q[name].Set(s.Request, s)
}

func (q queues) oldest(name string) *subtask {
	if q[name] == nil {
		return nil
	}
	_, s, _ := q[name].Min()
	return s
}

// A Trouble is a subtask that had not gone wrong when its parent said DONE, and is not kept either.
type Trouble struct {
	Commitment uint64           `json:"commitment,omitzero"`
	Judgement  events.Judgement `json:"judgement,omitzero"` // Broken, pending or unverified; empty if there is none.
}

// WorstOf returns the gravest trouble among the subtasks that a DONE rests on.
func WorstOf(tx *state.Tx, supports []commitment.Support) (worst Trouble) {
	for _, s := range supports {
		switch {
		case wentWrong(tx, commitment.Subtask{Commitment: s.Commitment, State: events.StateFulfilled}) > s.Since:
			return Trouble{s.Commitment, events.JudgementBroken}
		case pending.Has(tx, s.Commitment):
			worst = Trouble{s.Commitment, events.JudgementPending}
		case unproven.Has(tx, s.Commitment) && worst.Judgement == "":
			worst = Trouble{s.Commitment, events.JudgementUnverified}
		}
	}
	return worst
}
