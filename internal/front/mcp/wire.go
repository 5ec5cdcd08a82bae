package mcp

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// decode returns the messages in a line, which may be a batch, or none.
func decode(line []byte) (messages []jsonrpc.Message) {
	texts := []jsontext.Value{line}
	if bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")) && json.Unmarshal(line, &texts) != nil {
		return nil
	}
	for _, text := range texts {
		if m, err := jsonrpc.DecodeMessage(text); err == nil {
			messages = append(messages, m)
		}
	}
	return messages
}

// decodeLeniently reads what it can. Rejecting bad JSON is left to the client and the server.
func decodeLeniently[T any](text []byte) (v T) {
	_ = json.Unmarshal(text, &v, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	return v
}

// An id is a request's or a progress token, either of which is a string or a number.
type id struct{ jsonrpc.ID }

func (i *id) UnmarshalJSON(text []byte) error {
	i.ID, _ = jsonrpc.MakeID(decodeLeniently[any](text)) // A bad id names nothing.
	return nil
}

// A toolResponse is the result of a tool call, in any of its forms.
type toolResponse struct {
	Type       string         `json:"resultType"`
	IsError    bool           `json:"isError"`
	Structured jsontext.Value `json:"structuredContent"`
	Content    []struct {
		Type string  `json:"type"`
		Text *string `json:"text"`
	} `json:"content"`

	// In MCP 2025-11-25 a task's handle is under "task". In the extension that
	// replaced it, the result is the handle, and its type is "task".
	Task *taskState `json:"task"`
	taskState
}

func (r toolResponse) handle() (taskState, bool) {
	if r.Type != "task" && r.Task != nil {
		return *r.Task, r.Task.ID != ""
	}
	return r.taskState, r.Type == "task"
}

func (r toolResponse) text() string {
	var parts []string
	for _, part := range r.Content {
		if part.Text != nil {
			parts = append(parts, *part.Text)
		} else {
			parts = append(parts, "["+part.Type+"]")
		}
	}
	if parts == nil {
		return string(r.Structured)
	}
	return strings.Join(parts, "\n")
}

// A taskState is what a server says of a task. Only the extension gives its result or error here.
type taskState struct {
	ID      string         `json:"taskId"`
	Status  string         `json:"status"`
	Message string         `json:"statusMessage"`
	Inputs  inputRequests  `json:"inputRequests"`
	Result  jsontext.Value `json:"result"`
	Error   *jsonrpc.Error `json:"error"`
}

// inputRequests are what a server needs from its client, by a key of its own.
type inputRequests map[string]struct {
	Params inputParams `json:"params"`
}

type inputParams struct {
	Message string `json:"message"`
	Meta    struct {
		Task struct {
			ID string `json:"taskId"`
		} `json:"io.modelcontextprotocol/related-task"`
	} `json:"_meta"`
}

func (r inputRequests) text() string {
	var messages []string
	for _, key := range slices.Sorted(maps.Keys(r)) {
		messages = append(messages, r[key].Params.Message)
	}
	return strings.TrimSpace(strings.Join(messages, "\n"))
}

func (r inputRequests) keys() string { return strings.Join(slices.Sorted(maps.Keys(r)), " ") }
