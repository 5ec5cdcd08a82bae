package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// stepRows is short, since each step is shown whole.
const stepRows = 50

// A taskPage is what happened under one correlation id, the newest request first.
type taskPage struct {
	Timelines []timeline
	Missing   string
	Unjudged  string // Why checks, attestations and some findings cannot be shown.
	None      string
}

// A timeline is one request as a person would tell it.
type timeline struct {
	commitment.Task
	Standing standing
	Parent   *workRow
	Lanes    []lane
	Moments  []moment
	AllSteps string // Their address.
}

// A moment is a step, or a subtask with moments of its own.
type moment struct {
	commitment.Step
	After   string // How long after the request.
	Said    quotation
	Rest    string // Where it is shown whole.
	Subtask *timeline
}

func (v visit) task() view {
	ref := events.Ref{Channel: cmp.Or(v.query.Get("channel"), "main"), CorrelationID: v.query.Get("id")}
	var timelines part[[]timeline]
	page := taskPage{Unjudged: v.absent[views.Attestor], None: "Nothing has been asked under this id in this channel."}
	if v.audit != nil {
		page.None = "Its request is outside what was audited."
	} else if v.window.String() != "" {
		page.None = "Nothing was owed under this id in this channel in that window."
	}
	if v.grant.Allows(ref.Channel) {
		timelines = ask(v, views.Ingest, v.timelines, ref)
	} else {
		page.None = "Your grant does not cover this channel."
	}
	page.Timelines, page.Missing = timelines.Value, timelines.Missing
	shown := view{template: "task", title: ref.CorrelationID, about: "in " + ref.Channel, data: page}
	if v.window.String() != "" || len(page.Timelines) > 1 {
		shown.form = v.form(field{Name: "channel"}, field{Name: "id"})
	}
	if page.Timelines == nil && page.Missing == "" {
		shown.status = http.StatusNotFound
	}
	return shown
}

func (v visit) timelines(ctx context.Context, ref events.Ref) (all []timeline, _ error) {
	tasks, err := v.Trace(ctx, ref)
	if err != nil {
		return nil, err
	}
	for _, task := range slices.Backward(tasks) {
		c, w := task.Commitment, v.window
		if !c.State.Live() && c.Ended.Before(w.since) || !w.until.IsZero() && !report.Asked(c).Before(w.until) {
			continue
		}
		t, err := v.timelineOf(task, task.Steps[0].Time, true)
		if err == nil {
			err = v.addSurroundings(&t)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, t)
	}
	return all, nil
}

// timelineOf quotes the request and the closing word of the main task whole, and other steps in brief.
func (v visit) timelineOf(task commitment.Task, start time.Time, main bool) (timeline, error) {
	c := task.Commitment
	t := timeline{Task: task, Standing: v.standingOf(task), AllSteps: stepsAfter(c.Request, c.Request)}
	for _, step := range task.Steps {
		limit, rest := brief, stepsAfter(c.Request, step.Seq-1)
		if step.Seq == c.Request {
			rest = report.TaskPath(c.Ref)
		}
		if main && (step.Seq == c.Request || step.Seq == c.Closed) {
			limit, rest = whole, ""
		}
		m, err := v.momentOf(step, start, limit)
		if err != nil {
			return t, err
		}
		m.Rest = rest
		t.Moments = append(t.Moments, m)
	}
	for _, subtask := range task.Subtasks {
		sub, err := v.timelineOf(subtask, start, false)
		if err != nil {
			return t, err
		}
		t.Moments = append(t.Moments, moment{Step: subtask.Steps[0], Subtask: &sub})
	}
	slices.SortStableFunc(t.Moments, bySeq)
	return t, nil
}

func bySeq(a, b moment) int { return cmp.Compare(a.Seq, b.Seq) }

func (v visit) momentOf(step commitment.Step, start time.Time, limit int) (_ moment, err error) {
	var m events.Received
	if step.Word != "" || step.State == events.StateCancelled { // The operator's record has the reason.
		m, err = v.Texts.Message(v.ctx, step.Seq)
	}
	return moment{Step: step, After: report.Span(step.Time.Sub(start)), Said: quote(m, limit)}, err
}

// addSurroundings gives the main task its drawing, its parent, the checks that
// await its DONE, and the EVENTs under its id.
func (v visit) addSurroundings(t *timeline) error {
	c := t.Commitment
	t.Lanes = lanesOf(t.Task, v.standingOf)
	if c.State.Live() {
		for _, x := range t.Moments[0].Said.Expects {
			t.Checks = append(t.Checks, events.CheckResult{Name: x.Name, Detail: x.Value})
		}
	}
	if c.Parent != 0 {
		parents, err := views.Latest.Ask(v.ctx, v.Reader, []uint64{c.Parent})
		if err != nil {
			return err
		}
		if parents[0].ID != 0 { // A bundle may not have it.
			for _, row := range v.workRows(parents).Value {
				t.Parent = &row
			}
		}
	}
	work, err := v.Work(v.ctx, c.ID)
	for _, m := range work.Steps {
		if m.Word == events.WordEvent {
			step := commitment.Step{Seq: m.Seq, Time: m.Stored, Word: m.Word, Agent: m.Sender, Inferred: m.Inferred}
			if work.Request.Inferred && !work.Request.Time.IsZero() && !m.Time.IsZero() {
				step.Time = m.Time // An adapter told of it afterwards.
			}
			t.Moments = append(t.Moments, moment{Step: step, After: report.Span(step.Time.Sub(t.Steps[0].Time)), Said: quote(m, brief)})
		}
	}
	slices.SortStableFunc(t.Moments, bySeq)
	return err
}

func stepsAfter(request, seq uint64) string {
	return addressOf("/steps", nil, "request", strconv.FormatUint(request, 10), "after", commitment.StepCursor(seq))
}

type stepsPage struct {
	events.Ref
	Moments list[moment]
}

// steps shows every step of a request whole, which a timeline may not.
func (v visit) steps() view {
	found := ask(v, views.Ingest, views.ByID.Of(v.Reader), []uint64{numberIn(v.query, "request")})
	if found.Missing != "" || found.Value[0].ID == 0 || !v.grant.Allows(found.Value[0].Channel) {
		return view{template: "mistake", title: "Steps", status: http.StatusNotFound, data: suggestions{Why: cmp.Or(found.Missing, "There is no such request in your channels.")}}
	}
	c := found.Value[0]
	moments := listOf(v, "after", views.Ingest, func(ctx context.Context, f listing.Filter) (page listing.Page[moment], _ error) {
		steps, err := views.Steps.Ask(ctx, v.Reader, commitment.StepsQuery{Filter: f, Request: c.Request})
		for _, step := range steps.Rows {
			var m moment
			if m, err = v.momentOf(step, report.Asked(c), whole); err != nil {
				break
			}
			page.Rows = append(page.Rows, m)
		}
		page.Next = steps.Next
		return page, err
	}, listing.Filter{Limit: stepRows})
	return view{template: "steps", title: c.CorrelationID, about: "in " + c.Channel, still: true, data: stepsPage{c.Ref, moments}}
}
