package a2a

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/recorder"
)

// A task is one that is open on the record. Its tracker's lock guards it.
type task struct {
	*recorder.Commitment
	id     sdk.TaskID
	origin origin
	ended  bool

	status     statusKey // The last one.
	lastWords  string    // The last that a status said, for an ending that says nothing.
	output     output
	cancelling int // How many of the client's cancellations the agent has not refused.

	streams, sends int // The client's calls about it that are in flight.
	poller         poller
	timer          *time.Timer
	heard, changed time.Time
}

// An origin tells a task from any other that has had its id.
type origin struct {
	task    sdk.TaskID
	message string
}

// A statusKey tells a new status from a repeat.
type statusKey struct {
	state         sdk.TaskState
	message, text string
}

func (t *task) end(e recorder.Ending) {
	t.ended = true
	t.End(e)
}

func (t *task) apply(event sdk.Event) {
	t.heard = time.Now()
	switch e := event.(type) {
	case *sdk.Task:
		if len(e.Artifacts) > 0 {
			t.output = output{}
		}
		t.output.partial = false
		for _, a := range e.Artifacts {
			t.output.add(a, true)
		}
		for _, m := range e.History {
			if m != nil && m.Role == sdk.MessageRoleAgent {
				t.lastWords = textOf(m)
			}
		}
		t.setStatus(e.Status)
	case *sdk.TaskStatusUpdateEvent:
		t.setStatus(e.Status)
	case *sdk.TaskArtifactUpdateEvent:
		t.changed = t.heard
		t.output.add(e.Artifact, e.Append)
		t.Progress(recorder.Text{Note: "working", Said: t.output.describe()})
	case *sdk.Message:
		t.lastWords = textOf(e)
		t.Status(recorder.Text{Note: "message", Said: t.lastWords})
	}
}

func (t *task) setStatus(s sdk.TaskStatus) {
	said := textOf(s.Message)
	key := statusKey{state: s.State, text: said}
	if s.Message != nil {
		key.message = s.Message.ID
	}
	isNews := key != t.status
	if isNews {
		t.status, t.changed = key, t.heard
	}
	t.lastWords = cmp.Or(said, t.lastWords)

	switch s.State {
	case sdk.TaskStateCompleted:
		if t.output.partial {
			return // An expected text may be in what was missed, so the whole task is asked for.
		}
		t.end(recorder.Ending{Word: events.WordDone, Text: recorder.Text{Said: cmp.Or(strings.TrimSpace(said+"\n"+t.output.text()), t.lastWords)}})
	case sdk.TaskStateFailed, sdk.TaskStateCanceled:
		switch {
		case t.cancelling > 0: // Some agents take being stopped for a failure.
			t.end(recorder.Ending{Word: events.WordCancel, Text: recorder.Text{Said: said}})
		case s.State == sdk.TaskStateFailed:
			t.end(recorder.Ending{Word: events.WordFailure, Text: recorder.Text{Said: said}})
		default:
			t.end(recorder.Abandoned(recorder.Text{Note: "canceled by the agent, or by a call that the proxy did not see", Said: said}))
		}
	case sdk.TaskStateRejected:
		// A DECLINE with no reason is a finding, and A2A asks for none.
		t.end(recorder.Ending{Word: events.WordDecline, Text: recorder.Text{Note: "rejected", Said: said}})
	case sdk.TaskStateInputRequired, sdk.TaskStateAuthRequired:
		if isNews { // An agent repeats its question until it has taken in the answer.
			t.Ask(recorder.Text{Note: stateName(s.State), Said: said})
		}
	default:
		t.Withdraw()
		t.Progress(recorder.Text{Note: stateName(s.State), Said: cmp.Or(said, t.output.describe())})
	}
}

// stateName turns TASK_STATE_INPUT_REQUIRED into "input required".
func stateName(s sdk.TaskState) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(s.String(), "TASK_STATE_")), "_", " ")
}

// An output is the text of a task's artifacts.
type output struct {
	ids     []sdk.ArtifactID
	texts   map[sdk.ArtifactID][]byte
	size    int  // Of all that was added, even if it has been replaced.
	partial bool // Some may be missing or repeated.
}

func (o *output) add(a *sdk.Artifact, appending bool) {
	if a == nil {
		return
	}
	text := join(a.Parts, "")
	o.size += len(a.ID) + len(text)
	if o.size > maxBodyBytes {
		o.partial = true
		return
	}
	if o.texts == nil {
		o.texts = map[sdk.ArtifactID][]byte{}
	}
	before, known := o.texts[a.ID]
	if !known {
		o.ids = append(o.ids, a.ID)
	}
	if !appending {
		before = nil
	}
	o.texts[a.ID] = append(before, text...)
}

func (o *output) text() string {
	var all []byte
	for _, id := range o.ids {
		all = append(append(all, o.texts[id]...), '\n')
	}
	return string(all)
}

func (o *output) describe() string {
	if o.size == 0 {
		return ""
	}
	return fmt.Sprintf("%d bytes of artifacts so far", o.size)
}
