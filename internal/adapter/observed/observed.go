// Package observed turns what an adapter saw an agent do into messages. Their ids
// follow from what was seen, so telling the same thing twice is harmless. They are
// valid whatever the names and texts, and carry no timers.
package observed

import (
	"cmp"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
)

// User is the requester of work that no agent asked for.
const User = "user"

// Options say what is kept of what was seen. The zero value keeps text, masked.
type Options struct {
	NoContent bool // Keep names, times and outcomes, and no text.
	NoMask    bool // Keep what looks like a credential.
	Expect    []Expectation
}

// A Task is one request. Its methods return its messages, and none but
// [Task.Handoff] changes it, so another process can go on from an equal Task.
type Task struct {
	Options   Options
	Channel   string
	ID        string // The correlation id. No other request in the channel has it.
	Parent    string // The ID of the request that it is a subtask of.
	Requester string // Empty for User.
	Agent     string // Who owes it now.
	Version   string // Agent's build or model.
	// Finisher is whom it will be handed to in the end, if that is known and is not
	// Agent. The settings' expectations of that one then apply, as only it says DONE.
	Finisher string
	// Textless says that the agent's answer was not recorded, so that no text can be
	// expected in it.
	Textless bool
	// Said says that the agent chose its words. Otherwise all are inferred.
	Said bool
}

// A Call is one finished call of a tool.
type Call struct {
	Key  string // What tells it from the task's other calls.
	Name string
	// Arguments and Result are JSON, or else any text.
	Arguments, Result string
	Failed            bool
}

// Command opens the task, with what the settings expect of it.
func (t *Task) Command(at time.Time, text string) events.Message {
	m := t.request(events.WordCommand, at, text)
	m.Expect = t.Expect()
	return m
}

// Query opens the task as a question, which [Task.Response] answers.
func (t *Task) Query(at time.Time, text string) events.Message {
	return t.request(events.WordQuery, at, text)
}

// Status says that the agent is at work. The key tells it from the task's others.
func (t *Task) Status(at time.Time, key, text string) events.Message {
	return t.reply(events.WordStatus, at, key, text)
}

// Tool is the agent's STATUS about a call.
func (t *Task) Tool(at time.Time, c Call) events.Message {
	m := t.reply(events.WordStatus, at, "tool "+c.Key, "")
	m.Tool = &events.ToolCall{Name: Name(c.Name), OK: !c.Failed, Arguments: t.Options.Value(c.Arguments), Result: t.Options.Value(c.Result)}
	if m.Tool.Arguments == nil && m.Tool.Result == nil {
		// Calls that differ must not look alike, which would be a lack of progress.
		m.Content = "call " + Digest(m.ID)[:8]
	}
	return m
}

// Delegated is the agent's STATUS about a call that was made in a subtask, however deep. There is one only
// if it went well and the settings expect that tool of this task: an agent that had it called has done no wrong.
func (t *Task) Delegated(at time.Time, subtask *Task, c Call) (_ events.Message, ok bool) {
	if c.Failed || !slices.Contains(t.Expect().Called.List(), Name(c.Name)) {
		return events.Message{}, false
	}
	c.Key = subtask.ID + " " + c.Key
	m := t.Tool(at, c)
	m.Content = "by " + agentName(subtask.Agent) + ", in a subtask"
	return m, true
}

// Handoff makes to the task's Agent. The key tells it from the task's other hand-offs.
func (t *Task) Handoff(at time.Time, key, to, version string) events.Message {
	m := t.reply(events.WordHandoff, at, key, "")
	m.Target = agentName(to)
	t.Agent, t.Version = to, version
	return m
}

// Done ends the task well. If the settings expect a text that is in the answer, the
// message has it, whatever else was cut or hidden.
func (t *Task) Done(at time.Time, answer string) events.Message {
	m := t.reply(events.WordDone, at, "", "")
	m.Content = t.Options.Answer(answer)
	return m
}

// Response answers a [Task.Query].
func (t *Task) Response(at time.Time, text string) events.Message {
	return t.reply(events.WordResponse, at, "", text)
}

// Failure says that the agent tried and could not.
func (t *Task) Failure(at time.Time, text string) events.Message {
	return t.reply(events.WordFailure, at, "", text)
}

// Decline says that the agent would not.
func (t *Task) Decline(at time.Time, text string) events.Message {
	return t.reply(events.WordDecline, at, "", text)
}

// Cancel is the requester's, and counts against nobody.
func (t *Task) Cancel(at time.Time, text string) events.Message {
	return t.message(events.WordCancel, cmp.Or(t.Requester, User), at, "", text)
}

// Remark is what the requester added while the task was open. The key tells it from its others.
func (t *Task) Remark(at time.Time, key, text string) events.Message {
	return t.message(events.WordEvent, cmp.Or(t.Requester, User), at, key, text)
}

// Review is the requester's verdict on a task that is done.
func (t *Task) Review(at time.Time, verdict events.Opinion, text string) events.Message {
	m := t.message(events.WordReview, cmp.Or(t.Requester, User), at, "", text)
	m.Verdict = verdict
	return m
}

func (t *Task) request(word events.Word, at time.Time, text string) events.Message {
	m := t.message(word, cmp.Or(t.Requester, User), at, "", text)
	m.Target = agentName(t.Agent)
	if t.Parent != "" {
		m.Parent = Name(t.Parent)
	}
	return m
}

func (t *Task) reply(word events.Word, at time.Time, key, text string) events.Message {
	m := t.message(word, t.Agent, at, key, text)
	if t.Version != "" {
		m.AgentVersion = Name(t.Version)
	}
	return m
}

func (t *Task) message(word events.Word, sender string, at time.Time, key, text string) events.Message {
	if at.Year() < 1970 || at.Year() > 9999 {
		at = time.Time{}
	}
	return events.Message{
		ID: Digest(t.ID, string(word), key), Word: word, Sender: agentName(sender), Channel: Name(cmp.Or(t.Channel, events.DefaultChannel)),
		CorrelationID: Name(t.ID), Time: at.UTC(), Inferred: !t.Said, Content: t.Options.Text(text),
	}
}
