package transcript

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

const (
	// maxWaiting bounds a thread's calls that have no result yet, and its subagents at work.
	maxWaiting = 1000
	// maxDepth bounds subagents within subagents. Each holds a file open.
	maxDepth = 32
)

// A thread follows one agent through its requests, one at a time. A transcript does not
// say that a request is over, so its ending waits for the next request or the file's end.
type thread struct {
	*reading
	task   observed.Task
	depth  int
	parent *thread
	ids    map[string]int // How often each correlation id has come in this channel.

	open     bool
	now      time.Time
	steps    int
	said     string      // What the agent has said since its last step.
	ending   events.Word // What the request comes to if nothing more happens.
	endedAt  time.Time
	unsure   bool         // Its answer may be only the start of a message that is still being written.
	usage    events.Usage // What has not been reported yet.
	calls    []*call
	children []*thread
}

// A call is a call of a tool that has no result yet.
type call struct {
	observed.Call
	id    string
	said  string
	at    time.Time
	child *thread // The subagent that it started.
}

func (r *reading) newThread(channel, requester, agent string) *thread {
	return &thread{reading: r, ids: map[string]int{}, task: observed.Task{Options: r.Options, Channel: channel, Requester: requester, Agent: agent}}
}

// tick moves the thread's clock to a record's time, if it has one.
func (t *thread) tick(at stamp) { t.now = cmp.Or(at.Time, t.now) }

// ask opens a request, and ends the one before it. A subagent has only one, which this adds to.
func (t *thread) ask(id, text string) {
	if t.depth > 0 && t.open {
		t.remark(text)
		return
	}
	t.end(true)
	id = cmp.Or(id, "request")
	if t.ids[id]++; t.ids[id] > 1 {
		id = fmt.Sprintf("%s/%d", id, t.ids[id])
	}
	t.task.ID, t.open, t.steps, t.said, t.ending = id, true, 0, "", ""
	t.emit(t.task.Command(t.now, text))
}

// resume is called when the agent acts. A file may begin in the middle of a request.
func (t *thread) resume() {
	if !t.open {
		t.ask("", "")
	}
	if t.ending != "" && t.ending != events.WordDone {
		t.said = "" // Those were not the agent's words.
	}
	t.ending = ""
}

func (t *thread) step() string {
	t.steps++
	return fmt.Sprint(t.steps)
}

// report sends one of the agent's messages.
func (t *thread) report(m events.Message) {
	m.Usage, t.usage = t.usage, events.Usage{}
	t.emit(m)
}

// flush sends what the agent has said, now that it is known not to be its last word.
func (t *thread) flush() {
	if t.said != "" {
		t.report(t.task.Status(t.endedAt, t.step(), t.said))
	}
	t.said, t.ending = "", ""
}

// remark is something more from the requester.
func (t *thread) remark(text string) {
	t.flush()
	t.emit(t.task.Remark(t.now, t.step(), text))
}

// say is the agent's answer, unless it goes on.
func (t *thread) say(text string) {
	t.resume()
	t.flush()
	t.conclude(events.WordDone, text)
}

// conclude says how the request ends, unless the agent goes on.
func (t *thread) conclude(word events.Word, text string) {
	t.ending, t.said, t.endedAt = word, text, t.now
}

// stop is [thread.conclude] for an ending that is not the agent's answer.
func (t *thread) stop(word events.Word, text string) {
	if t.open {
		t.flush()
		t.conclude(word, text)
	}
}

func (t *thread) call(id, name, arguments string) {
	t.resume()
	if len(t.calls) == maxWaiting {
		t.giveUp(1)
	}
	// Only the start of a text is kept, so no more need wait.
	kept := func(text string) string { return string([]byte(text[:min(len(text), 2*observed.MaxText)])) }
	c := &call{Call: observed.Call{Name: name, Arguments: kept(arguments)}, id: id, said: kept(t.said), at: t.now}
	t.calls, t.said = append(t.calls, c), ""
}

// waiting returns the oldest call with that id that has no result, or nil.
func (t *thread) waiting(id string) *call {
	if i := slices.IndexFunc(t.calls, func(c *call) bool { return c.id == id }); i >= 0 {
		return t.calls[i]
	}
	return nil
}

// result ends the call with that id, if there is one.
func (t *thread) result(id, text string, failed bool) {
	c := t.waiting(id)
	if c == nil {
		t.pass("result of no call")
		return
	}
	t.calls = slices.DeleteFunc(t.calls, func(other *call) bool { return other == c })
	c.Key, c.Result, c.Failed = t.step(), text, c.Failed || failed
	m := t.task.Tool(t.now, c.Call)
	m.Content = cmp.Or(t.Options.Text(c.said), m.Content)
	t.report(m)
	for above := t.parent; above != nil; above = above.parent {
		if m, ok := above.task.Delegated(t.now, &t.task, c.Call); ok {
			t.emit(m)
		}
	}
}

// soFar sends a STATUS that a longer copy of the file would not make. It takes no
// step's number, so that publishing both uses no id for two things.
func (t *thread) soFar(at time.Time, text string) {
	if text != "" {
		t.emit(t.task.Status(at, fmt.Sprint("so far ", t.steps, at, t.task.Version, t.Options.Text(text)), text))
	}
}

// giveUp tells of the oldest n calls. Whether they went well is not known, so they have no tool.
func (t *thread) giveUp(n int) {
	for _, c := range t.calls[:n] {
		if c.child == nil {
			t.soFar(c.at, fmt.Sprintf("called %s, and no result is recorded", c.Name))
		}
	}
	t.calls = slices.Delete(t.calls, 0, n)
}

// delegate opens a subtask. It returns nil if there are too many, or they are too deep.
func (t *thread) delegate(at time.Time, id, agent, prompt string) *thread {
	t.children = slices.DeleteFunc(t.children, func(child *thread) bool { return !child.open })
	if t.depth == maxDepth || len(t.children) == maxWaiting {
		return nil
	}
	child := &thread{reading: t.reading, ids: t.ids, depth: t.depth + 1, parent: t, now: at, task: observed.Task{
		Options: t.Options, Channel: t.task.Channel, Parent: t.task.ID, Requester: t.task.Agent, Agent: agent,
	}}
	child.ask(id, prompt)
	t.children = append(t.children, child)
	return child
}

// end closes the request as far as the transcript shows how it ended. One that has no
// ending stays owed, unless the conversation has moved on; then nobody is blamed.
func (t *thread) end(movedOn bool) {
	if !t.open {
		return
	}
	t.giveUp(len(t.calls))
	for _, child := range t.children {
		child.now = t.now
		child.end(movedOn || t.ending != "" && t.ending != events.WordDone)
	}
	t.children = slices.DeleteFunc(t.children, func(child *thread) bool { return !child.open })
	switch {
	case t.ending == events.WordDone && len(t.children) == 0 && (movedOn || !t.unsure):
		t.report(t.task.Done(t.endedAt, t.said))
	case t.ending == events.WordFailure:
		t.report(t.task.Failure(t.endedAt, t.said))
	case t.ending == events.WordCancel:
		t.emit(t.task.Cancel(t.endedAt, t.said))
	case movedOn:
		t.flush()
		t.emit(t.task.Cancel(t.now, "the conversation went on, and no ending is recorded"))
	default:
		t.soFar(t.endedAt, t.said)
		return
	}
	t.open = false
}

// subagents are the files of subagents that have yet to be read, by id.
type subagents map[string]observed.File

// take returns a subagent's file, once.
func (s subagents) take(id string) (observed.File, bool) {
	f, ok := s[id]
	delete(s, id)
	return f, ok
}

// readSessions reads each file that is no subagent's, and then those of the subagents that none has started.
func (r *reading) readSessions(read func(observed.File, subagents)) {
	waiting := subagents{}
	var sessions, rest []observed.File
	for _, f := range r.Files {
		if _, twice := waiting[f.Subagent]; f.Subagent == "" || twice {
			sessions = append(sessions, f)
		} else {
			waiting[f.Subagent], rest = f, append(rest, f)
		}
	}
	for _, f := range sessions {
		r.noteIfSilent(f, func() { read(f, waiting) })
	}
	for _, f := range rest {
		if _, unread := waiting.take(f.Subagent); unread {
			r.noteIfSilent(f, func() { read(f, waiting) })
		}
	}
}
