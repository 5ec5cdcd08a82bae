package events

import (
	"fmt"
	"net/url"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
)

// Event returns m's exported fields as an event of the CloudEvents SDK.
func (m Message) Event() (event.Event, error) {
	data, err := m.marshalFields(dataFields)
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
	if m.CorrelationID != "" {
		e.SetExtension(attrCorrelation, m.CorrelationID)
	}
	for _, f := range extensions {
		if v := f.place(&m); !isUnset(v) {
			e.SetExtension(f.key, v.Interface())
		}
	}
	return e, nil
}

// sourceOf wraps a name as an opaque URI, which the SDK gives back unchanged.
// Parsing it as a URI would refuse "50%" and respell "night shift".
func sourceOf(name string) types.URIRef { return types.URIRef{URL: url.URL{Opaque: name}} }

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
