// Package hook serves the hooks of Claude Code and Codex. It puts each request on the
// record as it happens, and sends an agent back to work when its DONE fails a check.
package hook

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxEvent bounds what one call of the hook reads.
const maxEvent = 64 << 20

// An event is what the agent's program tells a hook.
type event struct {
	Name           string `json:"hook_event_name"`
	Session        string `json:"session_id"`
	Folder         string `json:"cwd"`
	Model          string `json:"model"`
	PermissionMode string `json:"permission_mode"`
	PromptID       string `json:"prompt_id"`
	TurnID         string `json:"turn_id"` // Codex's word for that.
	AgentID        string `json:"agent_id"`
	AgentType      string `json:"agent_type"`

	Prompt string `json:"prompt"`
	Source string `json:"source"`

	Tool     string         `json:"tool_name"`
	CallID   string         `json:"tool_use_id"`
	Input    jsontext.Value `json:"tool_input"`
	Response jsontext.Value `json:"tool_response"`
	Error    jsontext.Value `json:"error"`

	Answer     jsontext.Value   `json:"last_assistant_message"` // Older versions do not give it.
	SentBack   bool             `json:"stop_hook_active"`
	Background []jsontext.Value `json:"background_tasks"`
}

// An Answer is what a hook prints. The zero value lets the agent go on.
type Answer struct {
	Decision string `json:"decision,omitzero"`
	Reason   string `json:"reason,omitzero"`        // For the agent.
	Warning  string `json:"systemMessage,omitzero"` // For its user.
}

func readEvent(r io.Reader) (e event, _ error) {
	text, err := io.ReadAll(io.LimitReader(r, maxEvent+1))
	if len(text) > maxEvent {
		return e, fmt.Errorf("the hook's input is over %d MiB", maxEvent>>20)
	}
	if err = cmp.Or(err, json.Unmarshal(text, &e, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))); err != nil {
		return e, fmt.Errorf("read the hook's input: %w", err)
	}
	if e.Name == "" || e.Session == "" {
		return e, errors.New("the hook's input has no hook_event_name or no session_id")
	}
	return e, nil
}

func (e event) answer() string {
	if e.Answer.Kind() != '"' {
		return ""
	}
	return textOf(e.Answer)
}

// textOf returns a string's text, or else the value's JSON.
func textOf(value jsontext.Value) string {
	if value.Kind() == '"' {
		value, _ = jsontext.AppendUnquote(nil, value) // It replaces what is not UTF-8.
	}
	return string(value)
}
