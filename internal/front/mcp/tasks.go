package mcp

import (
	"cmp"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/recorder"
)

const (
	// pollAfter is how long nothing is heard of a task before the proxy asks. A host
	// that stops asking would otherwise make the server look stalled.
	pollAfter = 30 * time.Second
	// resultTimeout is how long the record waits for the host to fetch the result of a task that has ended.
	resultTimeout = 5 * time.Second
)

// A task is a call that the server has answered with a handle.
type task struct {
	id     string
	timer  *time.Timer
	ending *recorder.Ending // What its last status implies, while its result is awaited.
	// endedInTime says that it had that status before the host left.
	endedInTime bool
	// asking names the input that its last status asked for, if any. A server
	// repeats that status until it has taken in the answer.
	asking *string
}

func (t *callTracker) beginTask(c *call, state taskState) {
	if other := t.tasks[state.ID]; other != nil {
		t.end(other, recorder.Abandoned(recorder.Text{Note: "the server gave its task's id to another call"}))
	}
	c.task = &task{id: state.ID, timer: time.AfterFunc(pollAfter, func() { t.taskIsQuiet(c) })}
	t.tasks[state.ID] = c
	t.updateTask(c, state)
}

func (t *callTracker) taskIsQuiet(c *call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.tasks[c.task.id] != c:
	case c.task.ending != nil:
		t.end(c, *c.task.ending)
	default:
		t.request("tasks/get", ownParams{TaskID: c.task.id}, c.meta, func(r *jsonrpc.Response) { t.polled(c, r) })
	}
}

func (t *callTracker) clientAsksOfTask(r *jsonrpc.Request) {
	c := t.tasks[decodeLeniently[taskState](r.Params).ID]
	if c == nil {
		return
	}
	switch r.Method {
	case "tasks/get":
		t.pending[r.ID] = pending{handle: func(r *jsonrpc.Response) { t.polled(c, r) }}
	case "tasks/result":
		t.pending[r.ID] = pending{handle: func(r *jsonrpc.Response) { t.end(c, c.ending(decodeLeniently[toolResponse](r.Result), r.Error)) }}
	case "tasks/update":
		c.Answer(recorder.Text{Note: "answered"})
	case "tasks/cancel":
		t.pending[r.ID] = pending{handle: func(r *jsonrpc.Response) {
			if r.Error == nil && c.task.ending == nil {
				t.end(c, recorder.Ending{Word: events.WordCancel})
			}
		}}
	}
}

// polled takes the response to a tasks/get.
func (t *callTracker) polled(c *call, r *jsonrpc.Response) {
	switch {
	case t.tasks[c.task.id] != c:
	case r.Error == nil:
		t.updateTask(c, decodeLeniently[taskState](r.Result))
	case c.task.ending != nil:
	case codeOf(r.Error) == jsonrpc.CodeInvalidParams: // A server may forget a task once its time is up.
		t.end(c, recorder.Abandoned(recorder.Text{Note: "the server no longer has the task, so its outcome is not known", Said: r.Error.Error()}))
	default:
		c.task.timer.Reset(pollAfter)
	}
}

func (t *callTracker) updateTask(c *call, state taskState) {
	switch {
	case state.Error != nil:
		t.end(c, c.ending(toolResponse{}, state.Error))
	case state.Result.Kind() == '{' && (state.Status == "completed" || state.Status == "failed"):
		result := decodeLeniently[toolResponse](state.Result)
		result.IsError = result.IsError || state.Status == "failed"
		t.end(c, c.ending(result, nil))
	case c.task.ending != nil:
	case state.Status == "completed":
		t.awaitResult(c.task, recorder.Ending{Word: events.WordDone, Text: recorder.Text{Said: state.Message}})
	case state.Status == "failed":
		t.awaitResult(c.task, c.failure(state.Message, 0))
	case state.Status == "cancelled":
		t.end(c, recorder.Abandoned(recorder.Text{Note: "the task was cancelled", Said: state.Message}))
	case state.Status == "input_required":
		c.task.timer.Reset(pollAfter)
		if keys := state.Inputs.keys(); c.task.asking == nil || *c.task.asking != keys {
			c.task.asking = &keys
			c.Ask(recorder.Text{Note: waitingForInput, Said: cmp.Or(state.Inputs.text(), state.Message)})
		}
	default:
		c.task.timer.Reset(pollAfter)
		if c.task.asking != nil {
			c.task.asking = nil
			c.Withdraw()
		}
		c.Progress(recorder.Text{Note: "working", Said: state.Message})
	}
}

func (t *callTracker) awaitResult(task *task, e recorder.Ending) {
	task.ending, task.endedInTime = &e, !t.hostLeft
	task.timer.Reset(resultTimeout)
}
