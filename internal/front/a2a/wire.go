package a2a

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	legacy "github.com/a2aproject/a2a-go/a2a"
	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/recorder"
)

// lenient reads what clients and agents do. It skips times, which some agents give with no zone.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
	json.WithUnmarshalers(json.UnmarshalFunc(func([]byte, *time.Time) error { return nil })))

// A kind is what a method does, in either version.
type kind int

const (
	other kind = iota
	send
	getTask
	cancelTask
	subscribe
	getCard
)

var kinds = map[string]kind{
	"SendMessage": send, "message/send": send,
	"SendStreamingMessage": send, "message/stream": send,
	"GetTask": getTask, "tasks/get": getTask,
	"CancelTask": cancelTask, "tasks/cancel": cancelTask,
	"SubscribeToTask": subscribe, "tasks/resubscribe": subscribe,
	"GetExtendedAgentCard": getCard, "agent/getAuthenticatedExtendedCard": getCard,
}

// A call is a client's JSON-RPC request. It has no Method if it could not be read.
type call struct {
	Method string `json:"method"`
	Params struct {
		ID      sdk.TaskID     `json:"id"`
		Tenant  string         `json:"tenant"`
		Message jsontext.Value `json:"message"`
	} `json:"params"`

	kind    kind
	message sdk.Message // What it sends, as far as that can be read.
}

func (c call) isLegacy() bool { return strings.Contains(c.Method, "/") }

func readCall(text []byte) (c call) {
	_ = json.Unmarshal(text, &c, lenient) // Turning a bad call away is left to the agent.
	c.kind = kinds[c.Method]
	if c.kind == send {
		if e, err := decode[legacy.Message, sdk.Message](c.isLegacy(), c.Params.Message); err == nil {
			c.message = *e.(*sdk.Message)
		}
	}
	return c
}

// decode reads an event as an Old, which it converts, or as a New.
func decode[Old, New any](isLegacy bool, text []byte) (sdk.Event, error) {
	if !isLegacy {
		e := new(New)
		return any(e).(sdk.Event), json.Unmarshal(text, e, lenient)
	}
	e := new(Old)
	if err := json.Unmarshal(text, e, lenient); err != nil {
		return nil, err
	}
	return a2av0.ToV1Event(any(e).(legacy.Event))
}

// An answer is a JSON-RPC response, or one event of a stream.
type answer struct {
	event sdk.Event
	// If there is no event, this is how a request ends that got no more than this answer.
	ending recorder.Ending
	// unavailable says that the agent failed, and did not refuse, so it may yet answer.
	unavailable bool
}

// callersCodes are the errors with which an agent turns away a call that it cannot take
// as it stands: JSON-RPC's, A2A's but for an invalid response, and the Go SDK's for credentials.
var callersCodes = []int{-32700, -32600, -32601, -32602, -32001, -32002, -32003, -32004, -32005, -32007, -32008, -32009, -31401, -31403}

func (c call) readAnswer(status int, text []byte) answer {
	var response struct {
		Result jsontext.Value `json:"result"`
		Error  *struct {
			Code    int    `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = json.Unmarshal(text, &response, lenient) // What is not JSON has neither.
	said := recorder.Text{Note: fmt.Sprintf("HTTP %d", status)}
	if e := response.Error; e != nil {
		said = recorder.Text{Note: fmt.Sprintf("error %d", e.Code), Said: e.Message}
	}
	switch {
	case status/100 == 4 || response.Error != nil && slices.Contains(callersCodes, response.Error.Code):
		said.Note = "the call was not taken, with " + said.Note
		return answer{ending: recorder.Abandoned(said), unavailable: status == http.StatusTooManyRequests}
	case response.Error != nil || status == http.StatusInternalServerError:
		return answer{ending: recorder.Ending{Word: events.WordFailure, Text: said, Inferred: true}, unavailable: true}
	case status/100 == 5: // This may be a gateway's, in front of an agent that is at work.
		said.Note = "no answer came from the agent, but " + said.Note
		return answer{ending: recorder.Abandoned(said), unavailable: true}
	}
	event, err := c.readEvent(response.Result)
	if _, isMessage := event.(*sdk.Message); err != nil || !isMessage && event.TaskInfo().TaskID == "" {
		return answer{ending: recorder.Abandoned(recorder.Text{Note: "the answer is too long or is not A2A, so the outcome is not known"})}
	}
	return answer{event: event}
}

func (c call) readEvent(result []byte) (sdk.Event, error) {
	// In 0.3 an event names its kind, and in 1.0 it is under a key that does.
	var e struct {
		Kind     string         `json:"kind"`
		Task     jsontext.Value `json:"task"`
		Message  jsontext.Value `json:"message"`
		Status   jsontext.Value `json:"statusUpdate"`
		Artifact jsontext.Value `json:"artifactUpdate"`
	}
	if err := json.Unmarshal(result, &e, lenient); err != nil {
		return nil, err
	}
	isLegacy := c.isLegacy()
	within := func(wrapped []byte) []byte {
		if isLegacy || wrapped == nil {
			return result
		}
		return wrapped
	}
	switch {
	case e.Kind == "task" || e.Task != nil || c.kind == getTask || c.kind == cancelTask:
		return decode[legacy.Task, sdk.Task](isLegacy, within(e.Task))
	case e.Kind == "message" || e.Message != nil:
		return decode[legacy.Message, sdk.Message](isLegacy, within(e.Message))
	case e.Kind == "status-update" || e.Status != nil:
		return decode[legacy.TaskStatusUpdateEvent, sdk.TaskStatusUpdateEvent](isLegacy, within(e.Status))
	case e.Kind == "artifact-update" || e.Artifact != nil:
		return decode[legacy.TaskArtifactUpdateEvent, sdk.TaskArtifactUpdateEvent](isLegacy, within(e.Artifact))
	}
	return nil, errors.New("no event")
}

func textOf(m *sdk.Message) string {
	if m == nil {
		return ""
	}
	return join(m.Parts, "\n")
}

// join returns the text and data of parts, and the names of their files.
func join(parts sdk.ContentParts, between string) string {
	var texts []string
	for _, part := range parts {
		if part == nil {
			continue
		}
		switch content := part.Content.(type) {
		case sdk.Text:
			texts = append(texts, string(content))
		case sdk.Data:
			data, _ := json.Marshal(content.Value, lenient, json.Deterministic(true)) // It was decoded from JSON.
			texts = append(texts, string(data))
		default:
			texts = append(texts, "["+cmp.Or(part.Filename, part.MediaType, "file")+"]")
		}
	}
	return strings.Join(texts, between)
}
