package events

import (
	"fmt"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/go-json-experiment/json"
)

type messageData struct {
	Content    string     `json:"content,omitzero"`
	Target     string     `json:"target,omitzero"`
	Deadline   time.Time  `json:"deadline,omitzero"`
	Timeout    Duration   `json:"timeout,omitzero"`
	Parent     string     `json:"parent,omitzero"`
	Capability string     `json:"capability,omitzero"`
	Expect     Expect     `json:"expect,omitzero"`
	Artefacts  []Artefact `json:"artefacts,omitempty"`
	Token      string     `json:"token,omitzero"`
	Refusal    *Refusal   `json:"refusal,omitzero"`
	Verdict    Opinion    `json:"verdict,omitzero"`
}

func (m Message) fields() messageData {
	return messageData{
		m.Content, m.Target, m.Deadline, Duration(m.Timeout), m.Parent, m.Capability,
		m.Expect, m.Artefacts, m.Token, m.Refusal, m.Verdict,
	}
}

// Event returns m's exported fields as an event of the CloudEvents SDK.
func (m Message) Event() (event.Event, error) {
	data, err := json.Marshal(m.fields(), halfSurrogates)
	if err != nil {
		return event.Event{}, fmt.Errorf("encode %s %s: %w", m.Word, m.ID, err)
	}
	ctx := &event.EventContextV1{ID: m.ID, Type: m.Word.Type(), Source: sourceOf(m.Sender)}
	if m.Channel != "" {
		ctx.Subject = &m.Channel // The SDK's setter would trim it.
	}
	e := event.Event{Context: ctx, DataEncoded: data}
	e.SetDataContentType(event.ApplicationJSON)
	e.SetTime(m.Time)
	for name, value := range map[string]string{attrCorrelation: m.CorrelationID, attrVia: m.Via, attrTraceParent: m.TraceParent} {
		if value != "" {
			e.SetExtension(name, value)
		}
	}
	return e, nil
}

// Encode returns m as a CloudEvent in structured mode. It returns an
// [*InvalidError] for a message that keepword would reject.
func (m Message) Encode() ([]byte, error) {
	e, err := m.Event()
	if err != nil {
		return nil, err
	}
	body, err := e.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encode %s %s: %w", m.Word, m.ID, err)
	}
	if _, err := Decode(nil, body); err != nil {
		return nil, err
	}
	return body, nil
}
