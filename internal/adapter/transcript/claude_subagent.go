package transcript

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

// An order is the input of the tool that starts a subagent.
type order struct {
	Type        string `json:"subagent_type,omitzero"`
	Description string `json:"description,omitzero"`
	Prompt      string `json:"prompt,omitzero"`
}

// shortOrder cuts an order's prompt, so that the order is still JSON while it waits.
func shortOrder(input string) string {
	var o order
	if json.Unmarshal([]byte(input), &o, lenient) != nil {
		return input
	}
	o.Prompt = observed.Options{NoMask: true}.Text(o.Prompt)
	short, _ := json.Marshal(o, lenient) // It has only strings.
	return string(short)
}

func orderIn(c *call) (o order, ok bool) {
	return o, (c.Name == "Task" || c.Name == "Agent") && json.Unmarshal([]byte(c.Arguments), &o, lenient) == nil
}

// start returns the subagent of a call, or nil if it cannot have one. The first time,
// it opens the subtask and reads the file of the agent with that id.
func (s *claudeSession) start(t *thread, c *call, agentID string) *thread {
	o, ok := orderIn(c)
	if !ok || c.child != nil {
		return c.child
	}
	agent := cmp.Or(o.Type, s.metas[agentID].AgentType, "general-purpose")
	if c.child = t.delegate(c.at, cmp.Or(c.id, agentID, "subtask"), agent, cmp.Or(o.Prompt, o.Description)); c.child == nil {
		return nil
	}
	if f, ok := s.files.take(agentID); ok {
		s.read(f, c.child)
	}
	return c.child
}

func (s *claudeSession) result(t *thread, b block, details loose) {
	id, text := string(b.ToolUseID), string(b.Content)
	c := t.waiting(id)
	if c == nil {
		s.pass("result of no call")
		return
	}
	var outcome struct {
		AgentID string `json:"agentId"`
		Status  string `json:"status"`
	}
	if _, isOrder := orderIn(c); isOrder {
		_ = json.Unmarshal([]byte(details), &outcome, lenient) // After an error it is only text.
		outcome.AgentID = cmp.Or(outcome.AgentID, s.startedBy(c))
	}
	// An order that was refused before any subagent ran is only a call that failed.
	if b.isError() && c.child == nil && outcome.AgentID == "" || outcome.Status == "remote_launched" || s.start(t, c, outcome.AgentID) == nil {
		t.result(id, text, b.isError())
		return
	}
	child := c.child
	child.now = t.now
	switch {
	case outcome.Status == "async_launched":
		s.background[outcome.AgentID] = child
		t.result(id, text, false)
		return
	case b.isError() && (strings.Contains(text, "interrupted by user") || strings.Contains(text, "user doesn't want")):
		child.stop(events.WordCancel, text)
	case b.isError():
		child.stop(events.WordFailure, text)
	case child.ending != events.WordFailure:
		child.conclude(events.WordDone, text)
	}
	child.end(true)
	delete(s.counted, child)
	t.result(id, text, b.isError())
}

// notified reports whether a text tells of background work, and ends the subtask that it names.
func (s *claudeSession) notified(text string) bool {
	if !strings.HasPrefix(strings.TrimSpace(text), "<task-notification>") {
		return false
	}
	id := tagged(text, "task-id")
	child := s.background[id]
	if child == nil || !child.open {
		s.pass("task notification")
		return true
	}
	child.now = s.main.now
	switch summary := tagged(text, "summary"); tagged(text, "status") {
	case "completed":
		child.conclude(events.WordDone, cmp.Or(tagged(text, "result"), child.said, summary))
	case "failed":
		child.stop(events.WordFailure, summary)
	case "stopped", "killed":
		child.stop(events.WordCancel, summary)
	default:
		return true
	}
	child.end(true)
	delete(s.background, id)
	return true
}

// startedBy returns the id of the subagent whose meta file names a call, or "".
func (s *claudeSession) startedBy(c *call) string {
	for id := range s.files {
		if c.id != "" && s.metas[id].ToolUseID == c.id {
			return id
		}
	}
	return ""
}

// adopt finds the files of the subagents that were at work when t's file ended. No result
// names them, so unless its meta file does, a subagent must be the only one left that fits.
func (s *claudeSession) adopt(t *thread) {
	for _, c := range t.calls {
		o, isOrder := orderIn(c)
		if !isOrder {
			continue
		}
		id := s.startedBy(c)
		fitting := slices.DeleteFunc(slices.Collect(maps.Keys(s.files)), func(id string) bool {
			return s.metas[id].AgentType != o.Type || filepath.Base(filepath.Dir(filepath.Dir(s.files[id].Path))) != stem(s.file.Path)
		})
		if id == "" && len(fitting) == 1 {
			id = fitting[0]
		}
		if id != "" {
			s.start(t, c, id)
		}
	}
}
