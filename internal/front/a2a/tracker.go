package a2a

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"sync"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/recorder"
)

// maxTasks is how many open tasks are followed, and about how many that have ended are remembered.
const maxTasks = 10_000

// A tracker follows tasks through the calls that clients make.
type tracker struct {
	recorder *recorder.Recorder
	channel  string
	polling  context.Context // Done once the tracker is closed.
	stop     context.CancelFunc

	mu      sync.Mutex // Guards the rest, and every task and exchange.
	tasks   map[sdk.TaskID]*task
	waiting map[*exchange]struct{} // The messages that are not yet on the record.
	// ended keeps a message that is sent again from earning its DONE twice. The newer half is first.
	ended [2]map[origin]bool
}

func newTracker(r *recorder.Recorder, channel string) *tracker {
	t := &tracker{recorder: r, channel: channel, tasks: map[sdk.TaskID]*task{}, waiting: map[*exchange]struct{}{}, ended: [2]map[origin]bool{{}}}
	t.polling, t.stop = context.WithCancel(context.Background())
	return t
}

// close ends what is open, which nobody will now hear the end of.
func (t *tracker) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stop()
	stopped := recorder.Abandoned(recorder.Text{Note: "the proxy stopped, so the outcome is not known"})
	for _, task := range t.tasks {
		task.end(stopped)
		t.settle(task)
	}
	for x := range t.waiting {
		x.endWithoutTask(stopped)
	}
}

// settle forgets a task that has ended, and otherwise sets when to ask after it.
func (t *tracker) settle(task *task) {
	if !task.ended {
		task.timer.Reset(task.pollDelay())
		return
	}
	task.timer.Stop()
	if t.tasks[task.id] != task {
		return
	}
	delete(t.tasks, task.id)
	if len(t.ended[0]) == maxTasks {
		t.ended = [2]map[origin]bool{{}, t.ended[0]}
	}
	// Without the message's id, an agent that uses a task's id again would go unrecorded.
	t.ended[0][task.origin] = task.status.state.Terminal() && task.origin.message != ""
}

// An exchange is one call and its answer.
type exchange struct {
	*tracker
	call     call
	poller   poller
	task     *task // The open one that it is about, once that is known.
	isStream bool
	answered bool
}

func (t *tracker) begin(c call, target *url.URL, header http.Header) *exchange {
	x := &exchange{tracker: t, call: c, poller: newPoller(c, target, header)}
	if c.kind == other || c.kind == getCard {
		return x
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	x.task = t.tasks[cmp.Or(c.message.TaskID, c.Params.ID)]
	switch {
	case x.task == nil && c.kind == send:
		// Only the answer says whether this is a task, and under which id.
		t.waiting[x] = struct{}{}
	case x.task == nil:
	case c.kind == send:
		x.task.sends++
		answer := recorder.Text{Said: textOf(&c.message)}
		if x.task.status.state == sdk.TaskStateAuthRequired {
			answer = recorder.Text{Note: "answered"} // It may be the credential itself.
		}
		x.task.Answer(answer)
	case c.kind == cancelTask:
		x.task.cancelling++
	}
	return x
}

func (x *exchange) beginStream() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.isStream = true
	if x.task != nil {
		x.task.streams++
		x.task.output.partial = x.task.output.partial || x.call.kind == subscribe
	}
}

// take records what the agent answered.
func (x *exchange) take(a answer) {
	if a.event == nil {
		x.fail(a.ending)
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	_, waiting := x.waiting[x]
	_, isMessage := a.event.(*sdk.Message)
	// An agent may say a word first, and then begin a task.
	if waiting || x.call.kind == send && x.task == nil && !isMessage && x.polling.Err() == nil {
		x.open(a.event)
	}
	x.answered = true
	t := x.task
	if t == nil || t.ended {
		return
	}
	if id := a.event.TaskInfo().TaskID; id != "" && id != t.id {
		return
	}
	t.poller = x.poller // The agent has just taken these credentials.
	if snapshot, ok := a.event.(*sdk.Task); ok && !x.isStream && t.streams > 0 && !snapshot.Status.State.Terminal() {
		return // The stream may be ahead of it.
	}
	t.output.partial = t.output.partial || t.streams > 1 // Each brings every chunk.
	t.apply(a.event)
	x.settle(t)
}

// open puts the client's message on the record, given the first event that answers it.
func (x *exchange) open(first sdk.Event) {
	delete(x.waiting, x)
	info := first.TaskInfo()
	if m, ok := first.(*sdk.Message); ok {
		request := x.request(info.ContextID, rand.Text())
		request.IsQuery = func() bool { return true }
		x.recorder.Open(request).End(recorder.Ending{Word: events.WordResponse, Text: recorder.Text{Said: textOf(m)}})
		return
	}
	from := origin{info.TaskID, x.call.message.ID}
	if x.ended[0][from] || x.ended[1][from] {
		return
	}
	t := x.tasks[info.TaskID]
	if t == nil {
		t = &task{Commitment: x.recorder.Open(x.request(info.ContextID, string(info.TaskID))), id: info.TaskID, origin: from, changed: time.Now()}
		tracker := x.tracker // The timer must not keep the exchange, which holds the whole call.
		t.timer = time.AfterFunc(minPollDelay, func() { tracker.poll(t) })
		if len(x.tasks) < maxTasks {
			x.tasks[t.id] = t
		} else {
			t.end(recorder.Abandoned(recorder.Text{Note: "the proxy follows too many tasks, so the outcome is not known"}))
		}
	}
	x.task = t
	t.sends++
	if x.isStream {
		t.streams++
	}
}

func (x *exchange) request(contextID, id string) recorder.Request {
	channel := cmp.Or(x.channel, contextID, x.call.message.ContextID)
	return recorder.Request{Ref: events.Ref{Channel: channel, CorrelationID: id}, Said: textOf(&x.call.message)}
}

// fail takes an answer that is no event. Once there is a task, only its state says how it ends.
func (x *exchange) fail(e recorder.Ending) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.call.message.TaskID != "" { // The fault may be in sending more to that task.
		e = recorder.Abandoned(e.Text)
	}
	x.endWithoutTask(e)
	if x.task != nil && x.isStream {
		x.task.output.partial = true
	}
}

func (x *exchange) endWithoutTask(e recorder.Ending) {
	if _, waiting := x.waiting[x]; waiting {
		delete(x.waiting, x)
		x.recorder.Open(x.request("", rand.Text())).End(e)
	}
}

// redirected notes that the client will make the call again.
func (x *exchange) redirected() {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.waiting, x)
}

// end is called when the response is over, however that came about.
func (x *exchange) end() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.endWithoutTask(recorder.Abandoned(recorder.Text{Note: "the call was broken off before the agent answered, so the outcome is not known"}))
	t := x.task
	if t == nil {
		return
	}
	if x.isStream {
		t.streams--
	}
	switch {
	case x.call.kind == send:
		t.sends--
	case x.call.kind == cancelTask && !x.answered:
		t.cancelling--
	}
	x.settle(t)
}
