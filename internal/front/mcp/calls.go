package mcp

import (
	"crypto/rand"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/recorder"
)

const waitingForInput = "waiting for input"

// A callTracker follows the tool calls in the lines between a client and a server.
type callTracker struct {
	recorder *recorder.Recorder
	channel  string
	toServer io.Writer

	mu        sync.Mutex // Guards the rest, and every call.
	tools     toolCache
	open      map[*call]struct{}
	pending   map[jsonrpc.ID]pending // The requests whose responses matter.
	paused    map[string][]*call     // Those that the client is to make again with more input, by their key.
	tasks     map[string]*call
	tokens    map[jsonrpc.ID]*call   // By progress token.
	questions map[jsonrpc.ID][]*call // By the id of the server's request for input.
	hostLeft  bool
}

// A pending request has been sent to the server.
type pending struct {
	handle func(*jsonrpc.Response)
	ours   bool  // The client did not send it, and must not get the response.
	call   *call // If it is a tools/call.
}

// A call is one use of a tool.
type call struct {
	*recorder.Commitment
	arguments jsontext.Value
	meta      jsontext.Value
	token     jsonrpc.ID
	tool      func() tool // See [toolCache.lookUp].
	key       string      // The tool and its arguments, however they were spelt.
	paused    bool
	task      *task // Once the server has answered with a handle.
}

func newCallTracker(r *recorder.Recorder, channel string, toServer io.Writer) *callTracker {
	t := &callTracker{
		recorder: r, channel: channel, toServer: toServer,
		open: map[*call]struct{}{}, pending: map[jsonrpc.ID]pending{}, paused: map[string][]*call{},
		tasks: map[string]*call{}, tokens: map[jsonrpc.ID]*call{}, questions: map[jsonrpc.ID][]*call{},
	}
	t.tools = newToolCache(&t.mu, t.request)
	return t
}

// ownParams are those of a request that the proxy makes itself.
type ownParams struct {
	Cursor string                    `json:"cursor,omitzero"`
	TaskID string                    `json:"taskId,omitzero"`
	Meta   map[string]jsontext.Value `json:"_meta,omitempty"`
}

// request asks the server something behind the client's back. Newer servers want the
// client's version in every request, so it takes the metadata of one of the client's.
func (t *callTracker) request(method string, params ownParams, meta jsontext.Value, handle func(*jsonrpc.Response)) {
	params.Meta = decodeLeniently[map[string]jsontext.Value](meta)
	delete(params.Meta, "progressToken") // That is the call's own.
	// None of these fail on values that were themselves decoded.
	text, _ := json.Marshal(params)
	id, _ := jsonrpc.MakeID("keepword-" + rand.Text())
	line, _ := jsonrpc.EncodeMessage(&jsonrpc.Request{ID: id, Method: method, Params: text})
	t.pending[id] = pending{handle: handle, ours: true}
	// The server may not read until its answers are read, which needs the lock.
	go func() { _, _ = t.toServer.Write(append(line, '\n')) }()
}

type cancellation struct {
	Request id `json:"requestId"`
}

func (t *callTracker) fromClient(line []byte) (pass bool) {
	messages := decode(line)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range messages {
		switch m := m.(type) {
		case *jsonrpc.Request:
			t.clientAsks(m)
		case *jsonrpc.Response:
			// What a person typed in a form is theirs, so only what they did with it is recorded.
			action := decodeLeniently[struct {
				Action string `json:"action"`
			}](m.Result).Action
			for _, c := range t.questions[m.ID] {
				c.Answer(recorder.Text{Note: "answered", Said: action})
			}
			delete(t.questions, m.ID)
		}
	}
	return true
}

func (t *callTracker) clientAsks(r *jsonrpc.Request) {
	switch {
	case r.Method == "notifications/cancelled":
		id := decodeLeniently[cancellation](r.Params).Request.ID
		if c := t.pending[id].call; c != nil {
			t.end(c, recorder.Ending{Word: events.WordCancel})
		}
		delete(t.pending, id)
	case !r.IsCall():
	case r.Method == "tools/list":
		t.pending[r.ID] = pending{handle: func(r *jsonrpc.Response) { t.tools.learn(r) }}
	case r.Method == "tools/call":
		t.begin(r)
	case strings.HasPrefix(r.Method, "tasks/"):
		t.clientAsksOfTask(r)
	}
}

func (t *callTracker) begin(r *jsonrpc.Request) {
	params := decodeLeniently[struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
		Meta      jsontext.Value `json:"_meta"`
	}](r.Params)
	canonical := params.Arguments.Clone()
	_ = canonical.Canonicalize() // If it cannot be, it stays as it was.
	key := params.Name + " " + string(canonical)

	var c *call
	if waiting := t.paused[key]; len(waiting) > 0 {
		c = waiting[0]
		t.resume(c)
		c.Answer(recorder.Text{Note: "answered"})
	} else {
		lookUp := t.tools.lookUp(params.Name, params.Meta)
		c = &call{arguments: params.Arguments, meta: params.Meta, tool: lookUp, key: key}
		c.Commitment = t.recorder.Open(recorder.Request{
			Ref: events.Ref{Channel: t.channel, CorrelationID: rand.Text()}, Tool: params.Name, Said: string(params.Arguments),
			IsQuery: func() bool { return lookUp().Annotations.ReadOnly },
		})
		t.open[c] = struct{}{}
	}
	t.forgetToken(c)
	c.token = decodeLeniently[progress](params.Meta).Token.ID
	if c.token.IsValid() {
		t.tokens[c.token] = c
	}
	t.pending[r.ID] = pending{call: c, handle: func(r *jsonrpc.Response) { t.answered(c, r) }}
}

func (t *callTracker) fromServer(line []byte) (pass bool) {
	messages := decode(line)
	t.mu.Lock()
	defer t.mu.Unlock()
	pass = true
	for _, m := range messages {
		switch m := m.(type) {
		case *jsonrpc.Request:
			t.serverSays(m)
		case *jsonrpc.Response:
			if p, ok := t.pending[m.ID]; ok {
				delete(t.pending, m.ID)
				p.handle(m)
				pass = !p.ours || len(messages) > 1
			}
		}
	}
	return pass
}

type progress struct {
	Token   id      `json:"progressToken"`
	Done    float64 `json:"progress"`
	Total   float64 `json:"total"`
	Message string  `json:"message"`
}

func (p progress) String() string {
	text := fmt.Sprint(p.Done)
	if p.Total > 0 {
		text += fmt.Sprint(" of ", p.Total)
	}
	if p.Message != "" {
		text += ", " + p.Message
	}
	return text
}

func (t *callTracker) serverSays(r *jsonrpc.Request) {
	switch r.Method {
	case "notifications/progress":
		p := decodeLeniently[progress](r.Params)
		if c := t.tokens[p.Token.ID]; c != nil {
			c.Progress(recorder.Text{Note: "progress", Said: p.String()})
		}
	case "notifications/tasks/status", "notifications/tasks":
		state := decodeLeniently[taskState](r.Params)
		if c := t.tasks[state.ID]; c != nil {
			t.updateTask(c, state)
		}
	case "notifications/tools/list_changed":
		t.tools.changed()
	case "elicitation/create", "sampling/createMessage":
		params := decodeLeniently[inputParams](r.Params)
		for _, c := range t.mayBeAsking(params) {
			c.Ask(recorder.Text{Note: waitingForInput, Said: params.Message})
			t.questions[r.ID] = append(t.questions[r.ID], c)
		}
	case "notifications/cancelled":
		id := decodeLeniently[cancellation](r.Params).Request.ID
		for _, c := range t.questions[id] {
			c.Withdraw()
		}
		delete(t.questions, id)
	}
}

// mayBeAsking returns the calls that a server's request for input may be for. Only
// one for a task says which, so otherwise each gets the benefit of the doubt.
func (t *callTracker) mayBeAsking(params inputParams) (calls []*call) {
	if c := t.tasks[params.Meta.Task.ID]; c != nil {
		return []*call{c}
	}
	for c := range t.open {
		if c.task == nil && !c.paused {
			calls = append(calls, c)
		}
	}
	return calls
}

// answered takes the response to a tools/call.
func (t *callTracker) answered(c *call, r *jsonrpc.Response) {
	if _, open := t.open[c]; !open {
		return
	}
	result := decodeLeniently[toolResponse](r.Result)
	switch state, isTask := result.handle(); {
	case isTask:
		t.beginTask(c, state)
	case result.Type == "input_required":
		c.paused, t.paused[c.key] = true, append(t.paused[c.key], c)
		c.Ask(recorder.Text{Note: waitingForInput, Said: result.Inputs.text()})
	default:
		t.end(c, c.ending(result, r.Error))
	}
}

func (t *callTracker) resume(c *call) {
	c.paused, t.paused[c.key] = false, slices.DeleteFunc(t.paused[c.key], func(other *call) bool { return other == c })
	if len(t.paused[c.key]) == 0 {
		delete(t.paused, c.key)
	}
}

func (t *callTracker) forgetToken(c *call) {
	if t.tokens[c.token] == c {
		delete(t.tokens, c.token)
	}
}

func (t *callTracker) end(c *call, e recorder.Ending) {
	// A server fails what it has in hand when its input closes.
	if t.hostLeft && e.Word == events.WordFailure && (c.task == nil || !c.task.endedInTime) {
		e = hostQuit
	}
	c.End(e)
	delete(t.open, c)
	t.resume(c)
	t.forgetToken(c)
	if c.task != nil && t.tasks[c.task.id] == c {
		c.task.timer.Stop()
		delete(t.tasks, c.task.id)
	}
}

var hostQuit = recorder.Abandoned(recorder.Text{Note: "the host quit before the answer"})

// hostLeaves notes that no failure from now on is the server's.
func (t *callTracker) hostLeaves() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hostLeft = true
}

func (t *callTracker) isIdle() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.open) == 0
}

// endAll ends what is still open, once the host or the server has gone.
func (t *callTracker) endAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tools.stopWaiting()
	for c := range t.open {
		switch {
		case c.task != nil && c.task.ending != nil:
			t.end(c, *c.task.ending)
		case c.paused:
			t.end(c, recorder.Abandoned(recorder.Text{Note: "the input that the server asked for never came"}))
		default:
			t.end(c, recorder.Ending{Word: events.WordFailure, Text: recorder.Text{Note: "the server exited without answering"}, Inferred: true})
		}
	}
}
