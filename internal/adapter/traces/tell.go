package traces

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

// A Telling is what there is to say of one trace.
type Telling struct {
	// Messages are in order of time. Unless the trace is over, they end every
	// request that they open.
	Messages []events.Message
	// Spans are the trace's, with those that the messages tell of marked. Give them to
	// [Tell] with any that come later, and nothing is said twice.
	Spans []Span
	// Complete says that the root has come, and every span's parent.
	Complete bool
	// Doubtful says that spans may be on their way all the same: an expected tool has no
	// call or its newest failed, or a workflow has nothing in it.
	Doubtful bool
	// Strays counts the calls of tools and models that are no agent's, or not known to be one's.
	Strays int
}

// Tell returns the messages that a trace's spans make. Unless the trace is over, it
// keeps back work that is yet to end.
func Tell(trace string, spans []Span, o observed.Options, over bool) Telling {
	t := teller{tree: newTree(spans), trace: trace, channel: trace, over: over, options: o}
	t.options.NoMask = true // The digests are masked.
	t.findRuns(over)
	t.linkRuns()
	if i := slices.IndexFunc(t.nodes, func(n *node) bool { return n.Channel != "" }); i >= 0 {
		t.channel = t.nodes[i].Channel
	}
	for _, r := range t.runs {
		if r.caller == nil && !r.received {
			t.request(r, observed.Task{Channel: cmp.Or(r.Channel, t.channel)}, 0)
		}
	}
	slices.SortStableFunc(t.Messages, func(a, b events.Message) int { return a.Time.Compare(b.Time) })
	for _, n := range t.nodes {
		if n.Told {
			n.Input, n.Output, n.Error = "", "", ""
		}
		t.Spans = append(t.Spans, n.Span)
	}
	t.Doubtful = t.Doubtful || missesACall(t.Messages)
	t.Complete, t.Strays = t.complete, len(t.stray)
	return t.Telling
}

// missesACall reports whether a request expects a tool whose newest call is absent, or failed.
func missesACall(messages []events.Message) bool {
	type expected struct{ request, tool string }
	met := map[expected]bool{}
	for _, m := range messages {
		for _, tool := range m.Expect.Called.List() {
			met[expected{m.CorrelationID, tool}] = false
		}
		if m.Tool != nil {
			call := expected{m.CorrelationID, m.Tool.Name}
			if _, ok := met[call]; ok {
				met[call] = m.Tool.OK
			}
		}
	}
	return slices.Contains(slices.Collect(maps.Values(met)), false)
}

type teller struct {
	*tree
	Telling
	trace, channel string
	options        observed.Options
	over           bool
	above          []observed.Task // The open requests that expect a tool, of which the one being told is a subtask.
}

// say adds a message. Its id follows from its request and the span that it tells of.
func (t *teller) say(m events.Message, of *node) {
	m.ID = observed.Digest(t.trace, m.CorrelationID, of.ID, string(m.Word))
	m.TraceParent = "00-" + t.trace + "-" + of.ID + "-01"
	t.Messages = append(t.Messages, m)
}

func at(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}

// request tells of the request that a run opens, through all its hand-offs, and returns
// when it ended. Clocks differ, so nothing is dated before what it follows from.
func (t *teller) request(first *run, task observed.Task, earliest int64) int64 {
	task.Options, task.ID, task.Agent, task.Version = t.options, first.ID, first.Name, first.version()
	if first.Told {
		return t.late(first, task, earliest)
	}
	last := first
	for last.next != nil {
		last = last.next
	}
	if !t.over && (last.unanswered() != nil || last.lostHandoff() != nil && !t.complete) {
		return earliest // Its receiver is likely to be at work.
	}
	task.Finisher, task.Textless = last.Name, last.answer() == nil
	if first.adrift || first.open {
		// It may be a subtask, and so not owe what its channel expects.
		task.Options.Expect = slices.DeleteFunc(slices.Clone(t.options.Expect), func(e observed.Expectation) bool { return e.Channel != "" })
	}
	now, unsure := max(first.Start, earliest), excuse(first, &task)
	command := task.Command(at(now), first.prompt())
	t.say(command, first.node)
	for _, call := range unsure {
		t.say(task.Status(at(now), "", "A span is lost, so a call of "+call.Name+" may or may not be this request's. It is not checked."), call)
	}
	for r := first; r != nil; r = r.next {
		now = t.work(r, task, command.Expect, max(now, r.Start))
		if r.next != nil {
			now = max(now, r.handoff.End)
			m := task.Handoff(at(now), "", r.next.Name, r.next.version())
			m.Usage = r.usage()
			t.say(m, r.node)
		}
	}
	t.Doubtful = t.Doubtful || first.Unnamed && first.isIdle()
	now = max(now, last.End)
	t.say(ending(last, &task, at(now)), last.node)
	return now
}

// work tells of a run's calls and subtasks, and returns when the last of them ended.
func (t *teller) work(r *run, task observed.Task, expect events.Expect, start int64) int64 {
	end, handoff := start, cmp.Or(r.handoff, r.unanswered())
	above := t.above
	if !expect.Called.IsZero() {
		t.above = append(t.above, task)
	}
	for _, sub := range r.subtasks {
		end = max(end, t.request(sub, observed.Task{Channel: task.Channel, Parent: task.ID, Requester: r.Name}, start))
	}
	t.above = above
	for _, call := range r.calls() {
		if call.span != handoff {
			end = max(end, call.span.End)
			t.say(task.Tool(at(max(start, call.span.End)), call.Call), call.span)
			t.delegated(&task, call, max(start, call.span.End))
		}
	}
	r.markTold()
	return end
}

// delegated tells of a subtask's call in each request above it that expects the tool.
func (t *teller) delegated(subtask *observed.Task, c call, end int64) {
	for _, task := range t.above {
		if m, ok := task.Delegated(at(end), subtask, c.Call); ok {
			t.say(m, c.span)
		}
	}
}

func ending(r *run, task *observed.Task, now time.Time) (m events.Message) {
	answer := cmp.Or(r.answer(), new(node))
	halt, failure := r.halt(), r.failure()
	switch {
	case r.unanswered() != nil:
		m = task.Handoff(now, "", r.unanswered().To, "")
	case r.open:
		m = task.Status(now, "", "The trace does not show how this ended.")
	case r.Stopped:
		return task.Cancel(now, r.Error)
	case halt != "":
		return task.Cancel(now, haltReasons[halt])
	case failure != nil:
		m = task.Failure(now, failure.Error)
	case r.crash != nil && !r.concluded():
		return task.Cancel(now, r.crash.Error) // Whose fault it was is not known.
	default:
		m = task.Done(now, answer.Output)
	}
	m.Usage = r.usage()
	return m
}

// late tells of what has come for a request that is in the record already. A STATUS
// would now be held against the agent, so a call is an EVENT. A request above it may
// still be open, so it returns when the last call ended.
func (t *teller) late(r *run, task observed.Task, start int64) int64 {
	end := start
	for _, sub := range r.subtasks {
		end = max(end, t.request(sub, observed.Task{Channel: task.Channel, Parent: task.ID, Requester: r.Name}, start))
	}
	for _, call := range r.calls() {
		end = max(end, call.span.End)
		t.delegated(&task, call, max(start, call.span.End))
		if call.span.Told {
			continue
		}
		how := "went well"
		if call.Failed {
			how = "failed"
		}
		m := task.Status(at(call.span.End), "", "")
		m.Word, m.Content = events.WordEvent, fmt.Sprintf("A call of %s, which %s, was reported after its request was recorded.", call.Name, how)
		if text := cmp.Or(call.Arguments, call.Result); text != "" {
			m.Content += fmt.Sprintf("\nArguments: %s\nResult: %s", call.Arguments, call.Result)
		}
		t.say(m, call.span)
	}
	r.markTold()
	return end
}
