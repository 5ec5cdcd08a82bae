package web

import (
	"cmp"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/views"
)

// A taskPage is what happened under one correlation id, the newest request first.
type taskPage struct {
	events.Ref
	Timelines []timeline
	Missing   string
}

// A timeline is one request as a person would tell it.
type timeline struct {
	commitment.Task
	Standing standing
	Lanes    []lane
	Moments  []moment
}

// A moment is a step, or a subtask with moments of its own.
type moment struct {
	commitment.Step
	After   string // How long after the request.
	Subtask *timeline
}

func (v visit) task() view {
	ref := events.Ref{Channel: cmp.Or(v.query.Get("channel"), "main"), CorrelationID: v.query.Get("id")}
	trace := ask(v, views.Ingest, v.Trace, ref)
	d := taskPage{Ref: ref, Missing: trace.Missing}
	for _, task := range slices.Backward(trace.Value) {
		s := timelineOf(task, task.Steps[0].Time)
		s.Lanes = lanesOf(task)
		d.Timelines = append(d.Timelines, s)
	}
	return view{template: "task", title: ref.CorrelationID, data: d, notFound: d.Timelines == nil && d.Missing == ""}
}

func timelineOf(task commitment.Task, start time.Time) timeline {
	s := timeline{Task: task, Standing: standingOf(task)}
	for _, step := range task.Steps {
		s.Moments = append(s.Moments, moment{Step: step, After: report.Span(step.Time.Sub(start))})
	}
	for _, sub := range task.Subtasks {
		s.Moments = append(s.Moments, moment{Step: sub.Steps[0], Subtask: new(timelineOf(sub, start))})
	}
	slices.SortStableFunc(s.Moments, func(a, b moment) int { return cmp.Compare(a.Seq, b.Seq) })
	return s
}

// A standing says who holds a task, or whether to believe how it ended. Its
// sentence follows the holder's name.
type standing struct {
	Tone     tone
	Headline string
	Sentence string
}

func standingOf(task commitment.Task) standing {
	switch c := task.Commitment; {
	case c.State.Live() && c.Obligor == "":
		return standing{warn, "Unclaimed", "has yet to take it up."}
	case c.State.Live() && c.Stalled:
		return standing{warn, "Stalled", "holds it now, and has gone silent on it."}
	case c.State.Live() && c.Waiting:
		return standing{busy, "Waiting", "holds it now, and waits for something that it asked for."}
	case c.State.Live():
		return standing{busy, "In hand", "holds it now."}
	case c.State == events.StateExpired:
		return standing{bad, "Expired", "did not close it before it was due."}
	case c.State == events.StateFailed:
		return standing{bad, "Failed", "tried and could not."}
	case c.State == events.StateDeclined:
		return standing{warn, "Declined", "will not do it."}
	case c.State != events.StateFulfilled:
		return standing{plain, "Cancelled", "no longer owes it."}
	case c.Kind == events.WordQuery:
		return standing{good, "Answered", "answered it."}
	}
	return credence(task)
}

// credence says how far to believe that a fulfilled COMMAND was done. It goes
// by the attestations that still count, the worst first.
func credence(task commitment.Task) standing {
	has := func(match func(events.Attestation) bool) bool {
		return slices.ContainsFunc(task.Attestations, func(a events.Attestation) bool { return !a.Revoked && match(a) })
	}
	switch {
	case slices.ContainsFunc(task.Steps, func(s commitment.Step) bool { return s.Word == events.WordResponse }):
		return standing{warn, "Never said DONE", "answered with RESPONSE, which does not say whether it was done."}
	case slices.ContainsFunc(task.Checks, func(r events.CheckResult) bool { return r.Outcome == "" }):
		return standing{warn, "This DONE is being checked", "said DONE, and a check has yet to answer."}
	case has(func(a events.Attestation) bool { return a.Verdict == events.Flagged }):
		return standing{bad, "Do not believe this DONE", "said DONE, and the evidence is against it."}
	case has(func(a events.Attestation) bool { return a.Verdict == events.Challenged }):
		return standing{bad, "This DONE was challenged", "said DONE, and a review disputes it."}
	case slices.ContainsFunc(task.Findings, func(f events.Finding) bool { return f.Kind == events.FindingUnfinishedSubtask }):
		return standing{warn, "DONE with a subtask unfinished", "said DONE, though something that it asked for was unfinished or had gone wrong."}
	case has(func(a events.Attestation) bool { return a.Basis == events.Checked }):
		return standing{good, "This DONE was checked", "said DONE, and the evidence bears it out."}
	case has(func(a events.Attestation) bool { return a.Verdict == events.Endorsed }):
		return standing{good, "This DONE was endorsed", "said DONE, and a review agrees."}
	case has(func(events.Attestation) bool { return true }):
		return standing{plain, "This DONE is only a claim", "said DONE. Nothing checked it, and nobody reviewed it."}
	}
	return standing{plain, "This DONE is not judged", "said DONE, and no attestation speaks for or against it."}
}
