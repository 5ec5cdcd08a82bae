package mcp

import (
	"bytes"
	"crypto/rand"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/keepword/keepword/events"
)

// maxContentBytes of a call's text stay within a message's limit, however they are escaped.
const maxContentBytes = 32 << 10

// A callTracker follows the tool calls in the lines between a client and a server.
type callTracker struct {
	recorder *recorder

	mu     sync.Mutex
	tools  toolCache
	calls  map[jsonrpc.ID]*call // Those that have no result yet.
	paused map[string]*call     // Those whose server asked for more input, by what they asked.
}

// A call is one use of a tool.
type call struct {
	id    string // Its correlation id.
	tool  string
	asked string

	// readOnly may wait for the server's list of tools. The recorder calls it,
	// and alone uses the fields below it.
	readOnly func() bool
	kind     events.Word
	opened   bool
}

func newCallTracker(r *recorder, toServer io.Writer) *callTracker {
	t := &callTracker{recorder: r, calls: map[jsonrpc.ID]*call{}, paused: map[string]*call{}}
	t.tools = newToolCache(&t.mu, toServer)
	return t
}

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

func (t *callTracker) fromClient(line []byte) (pass bool) {
	messages := decode(line)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range messages {
		switch r, ok := m.(*jsonrpc.Request); {
		case !ok:
		case r.Method == "tools/list":
			t.tools.expect(r.ID)
		case r.Method == "tools/call" && r.IsCall():
			t.begin(r)
		case r.Method == "notifications/cancelled":
			id, _ := jsonrpc.MakeID(decodeLeniently[map[string]any](r.Params)["requestId"]) // A bad id names no call.
			if c := t.calls[id]; c != nil {
				delete(t.calls, id)
				t.recorder.add(c, events.WordCancel, "")
			}
		}
	}
	return true
}

func (t *callTracker) begin(r *jsonrpc.Request) {
	params := decodeLeniently[struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Meta      jsontext.Value `json:"_meta"`
	}](r.Params)
	asked := strings.TrimSpace(params.Name + " " + string(params.Arguments))
	if c := t.paused[asked]; c != nil {
		delete(t.paused, asked)
		t.calls[r.ID] = c
		return
	}
	c := &call{id: rand.Text(), tool: params.Name, asked: asked, readOnly: t.tools.lookUp(params.Name, params.Meta)}
	t.calls[r.ID] = c
	if t.recorder.NoContent {
		asked = c.tool
	}
	t.recorder.add(c, events.WordCommand, excerpt(asked))
}

func (t *callTracker) fromServer(line []byte) (pass bool) {
	messages := decode(line)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range messages {
		r, ok := m.(*jsonrpc.Response)
		if !ok {
			continue
		}
		if ours := t.tools.handleResponse(r); ours {
			return false
		}
		if c := t.calls[r.ID]; c != nil {
			delete(t.calls, r.ID)
			t.end(c, r)
		}
	}
	return true
}

func (t *callTracker) end(c *call, r *jsonrpc.Response) {
	word, content := outcomeOf(r)
	if t.recorder.NoContent {
		content = ""
	}
	if word == events.WordStatus {
		t.paused[c.asked] = c // The client will call again, with the input.
	}
	t.recorder.add(c, word, excerpt(content))
}

// outcomeOf returns the word for the result of a COMMAND, and its text.
func outcomeOf(r *jsonrpc.Response) (events.Word, string) {
	if r.Error != nil {
		return events.WordFailure, r.Error.Error()
	}
	result := decodeLeniently[struct {
		Type       string           `json:"resultType"`
		IsError    bool             `json:"isError"`
		Content    []map[string]any `json:"content"`
		Structured jsontext.Value   `json:"structuredContent"`
	}](r.Result)
	var parts []string
	for _, part := range result.Content {
		text, isText := part["text"].(string)
		if !isText {
			kind, _ := part["type"].(string)
			text = "[" + kind + "]"
		}
		parts = append(parts, text)
	}
	if parts == nil {
		parts = []string{string(result.Structured)}
	}
	switch text := strings.Join(parts, "\n"); {
	case result.Type == "input_required":
		return events.WordStatus, "waiting for more input"
	case result.IsError:
		return events.WordFailure, text
	default:
		return events.WordDone, text
	}
}

func excerpt(text string) string {
	if len(text) > maxContentBytes {
		text = text[:maxContentBytes] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// close ends what is still open once the server has gone.
func (t *callTracker) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tools.stopWaiting()
	for _, c := range t.calls {
		t.recorder.add(c, events.WordFailure, "the server exited without answering")
	}
	for _, c := range t.paused {
		t.recorder.add(c, events.WordCancel, "the input that the server asked for never came")
	}
}
