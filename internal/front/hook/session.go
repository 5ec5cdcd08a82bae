package hook

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

// A session is what one call of the hook leaves for the next. It has no text but the outbox's.
type session struct {
	Request   *task            `json:"request,omitzero"` // The one that is open.
	Subagents map[string]*task `json:"subagents"`        // Those at work, by agent id.
	Prompt    string           `json:"prompt"`           // The id of the latest prompt.
	Requests  int              `json:"requests"`         // How many it has led to.
	Started   int              `json:"started"`          // How many subagents have been.
	Returns   int              `json:"returns"`          // How often the agent has been sent back since it was asked.
	Prompted  bool             `json:"prompted"`         // A prompt has come since the last Stop.
	Folder    string           `json:"folder"`           // Where it began. An event's own follows the agent's cd.
	Acted     bool             `json:"acted"`            // It has called a tool outside plan mode since it was asked.
	RulesOK   bool             `json:"rules_ok"`
	// Outbox has what keepword has yet to take, in order, so that no reply gets there ahead of its request.
	Outbox []jsontext.Value `json:"outbox"`

	hook Hook
	now  time.Time
	err  error
}

// A task is an [observed.Task] that is saved.
type task struct {
	ID      string `json:"id"`
	Parent  string `json:"parent,omitzero"`
	Agent   string `json:"agent"`
	Version string `json:"version,omitzero"`
}

func (s *session) observed(e event, t *task) *observed.Task {
	o := &observed.Task{Options: s.hook.Options, Channel: cmp.Or(s.hook.Channel, e.Session), ID: t.ID, Parent: t.Parent, Agent: t.Agent, Version: t.Version}
	if t.Parent != "" {
		o.Requester = s.hook.Agent
	}
	return o
}

func (s *session) say(m events.Message) {
	text, err := m.Encode()
	s.Outbox, s.err = append(s.Outbox, text), cmp.Or(s.err, err)
}

// take notes an event. If that is a DONE to be checked, it returns the request.
func (s *session) take(e event) (done *observed.Task) {
	s.Folder = cmp.Or(s.Folder, e.Folder)
	switch e.Name {
	case "UserPromptSubmit":
		s.prompt(e)
	case "PostToolUse", "PostToolUseFailure":
		s.tool(e)
	case "SubagentStart":
		s.startSubagent(e)
	case "SubagentStop":
		if t := s.Subagents[e.AgentID]; t != nil {
			s.say(s.speaker(e, t).Done(s.now, e.answer()))
			delete(s.Subagents, e.AgentID)
		}
	case "Stop":
		return s.stop(e)
	case "StopFailure":
		s.fail(e)
	case "Interrupt", "SessionEnd":
		s.cancel(e, "the agent was stopped")
	}
	return nil
}

func (s *session) prompt(e event) {
	if s.Request != nil && (e.Source == "system" || strings.HasPrefix(e.Prompt, "<task-notification>")) {
		return // It wakes the agent to go on.
	}
	s.cancel(e, "the user asked for something else")
	s.Prompted, s.Acted = true, false
	s.open(e, e.Prompt)
}

func (s *session) open(e event, text string) {
	id := cmp.Or(e.PromptID, e.TurnID, rand.Text())
	if id != s.Prompt {
		s.Prompt, s.Requests = id, 0
	}
	if s.Requests++; s.Requests > 1 {
		id = fmt.Sprintf("%s/%d", id, s.Requests)
	}
	s.Request = &task{ID: id, Agent: s.hook.Agent}
	s.say(s.observed(e, s.Request).Command(s.now, text))
}

// request returns the open request. The agent may be at work with none, as when another hook has sent it back.
func (s *session) request(e event) *task {
	if s.Request == nil {
		s.open(e, "")
	}
	return s.Request
}

// speaker returns a task with the model that the event names, if it is about that task's agent.
func (s *session) speaker(e event, t *task) *observed.Task {
	t.Version = cmp.Or(e.Model, t.Version)
	return s.observed(e, t)
}

func (s *session) tool(e event) {
	t := s.Subagents[e.AgentID]
	switch {
	case e.AgentID == "":
		t = s.request(e)
	case t == nil:
		return // Its subtask has been cancelled.
	}
	result := textOf(e.Response) + textOf(e.Error)
	s.Acted = s.Acted || e.PermissionMode != "plan"
	// Codex has no event for a call that failed, and an MCP tool may return its error.
	failed := e.Name == "PostToolUseFailure" || (e.TurnID != "" || strings.HasPrefix(e.Tool, "mcp__")) && observed.LooksFailed(result)
	call := observed.Call{Key: cmp.Or(e.CallID, rand.Text()), Name: e.Tool, Arguments: string(e.Input), Result: result, Failed: failed}
	s.say(s.speaker(e, t).Tool(s.now, call))
	if t != s.Request && s.Request != nil {
		if m, ok := s.observed(e, s.Request).Delegated(s.now, s.observed(e, t), call); ok {
			s.say(m)
		}
	}
}

func (s *session) startSubagent(e event) {
	if e.AgentID == "" || s.Subagents[e.AgentID] != nil {
		return
	}
	s.Started++ // One that is resumed comes again under its id.
	t := &task{ID: fmt.Sprintf("%s/%d", e.AgentID, s.Started), Parent: s.request(e).ID, Agent: cmp.Or(e.AgentType, "subagent")}
	s.Subagents[e.AgentID] = t
	s.say(s.observed(e, t).Command(s.now, ""))
}

func (s *session) stop(e event) *observed.Task {
	if s.Prompted && !e.SentBack {
		s.Returns = 0
	}
	s.Prompted = false
	t := s.speaker(e, s.request(e))
	if len(e.Background) > 0 {
		s.say(t.Status(s.now, rand.Text(), cmp.Or(e.answer(), "waiting for work in the background")))
		return nil
	}
	s.cancelSubagents(e, "no ending was seen")
	s.Request = nil
	switch expect := t.Expect(); {
	case s.Returns > 0 && givesUp.MatchString(e.answer()):
		t.Said = true
		s.say(t.Failure(s.now, e.answer()))
	case s.onlyPlanned(e) && !expect.IsZero():
		s.say(t.Cancel(s.now, "it could only plan, and not do what is expected of it"))
	case e.Answer == nil && expect.Contains != "":
		s.say(t.Cancel(s.now, "its program does not give the answer, in which a text is expected"))
	default:
		s.say(t.Done(s.now, e.answer()))
		if !s.onlyPlanned(e) {
			return t
		}
	}
	return nil
}

// onlyPlanned reports whether the agent has changed nothing that could be checked.
func (s *session) onlyPlanned(e event) bool { return e.PermissionMode == "plan" && !s.Acted }

// givesUp is how an agent that is sent back is told to say that it cannot do the work.
var givesUp = regexp.MustCompile(`^[\s*#_]*(?i:failure)[*_]*:`)

func (s *session) fail(e event) {
	if t := s.Subagents[e.AgentID]; t != nil {
		s.say(s.observed(e, t).Failure(s.now, textOf(e.Error)))
		delete(s.Subagents, e.AgentID)
	} else if e.AgentID == "" && s.Request != nil {
		s.cancelSubagents(e, "the request has failed")
		s.say(s.observed(e, s.Request).Failure(s.now, textOf(e.Error)))
		s.Request = nil
	}
}

func (s *session) cancel(e event, why string) {
	s.cancelSubagents(e, why)
	if s.Request != nil {
		s.say(s.observed(e, s.Request).Cancel(s.now, why))
		s.Request = nil
	}
}

func (s *session) cancelSubagents(e event, why string) {
	for _, id := range slices.Sorted(maps.Keys(s.Subagents)) {
		s.say(s.observed(e, s.Subagents[id]).Cancel(s.now, why))
	}
	clear(s.Subagents)
}
