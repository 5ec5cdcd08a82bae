package events

import (
	"bytes"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"github.com/go-json-experiment/json/jsontext"
)

// This file turns bytes from any transport into the SDK's Event. The SDK's own
// parser is not used, since it refuses forms that real producers send: a
// correlation_id attribute, a time with no zone, data_base64 with no content
// type, a source that is not a URI.

const (
	attrCorrelation = "correlationid"
	attrVia         = "via"
	attrTraceParent = "traceparent"
)

var correlationKeys = [...]string{attrCorrelation, "correlationId", "correlation_id"}

// readEvent reads an event in structured or binary mode.
func readEvent(header map[string][]string, body []byte) (event.Event, error) {
	if len(body) > MaxSize {
		return event.Event{}, invalid("event", "is larger than the limit of 256 KiB")
	}
	attrs, contentType := readHeader(header)
	_, structured := cutPrefixFold(contentType, "application/cloudevents")
	if !structured && (attrs.has("specversion") || attrs.has("type") || attrs.has("id")) {
		return readBinary(attrs, contentType, body)
	}
	e, err := readStructured(body)
	if via := attrs.text(attrVia); err == nil && via != "" {
		// A relay adds this header, so that the sender's bytes are stored as sent.
		e.SetExtension(attrVia, via)
	}
	return e, err
}

// readHeader gathers the ce- headers, whatever their letter case.
func readHeader(header map[string][]string) (attrs *object, contentType string) {
	attrs = &object{members: map[string]jsontext.Value{}}
	for key, values := range header {
		name, isAttribute := cutPrefixFold(key, "ce-")
		for _, value := range values {
			if strings.EqualFold(key, "content-type") {
				contentType = max(contentType, value) // Any rule will do that ignores map order.
			}
			if !isAttribute {
				continue
			}
			if plain, err := url.PathUnescape(value); err == nil {
				value = plain
			}
			name = strings.ToLower(name)
			quoted, err := jsontext.AppendQuote(nil, value)
			if err != nil || attrs.has(name) && !bytes.Equal(attrs.members[name], quoted) {
				quoted = jsontext.Value("false") // Reading it will fail under its name.
			}
			attrs.members[name] = quoted
		}
	}
	return attrs, contentType
}

func readBinary(attrs *object, contentType string, body []byte) (event.Event, error) {
	e := readAttributes(attrs)
	if contentType != "" && !attrs.has("datacontenttype") {
		e.SetDataContentType(contentType)
	}
	e.DataEncoded = body
	return e, attrs.err
}

func readStructured(body []byte) (event.Event, error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if err := checkJSON("event", body, MaxDepth); err != nil {
		return event.Event{}, err
	}
	attrs, err := readObject("", body)
	if err != nil {
		return event.Event{}, syntaxError("event", err)
	}
	e := readAttributes(attrs)
	switch {
	case attrs.has("data") && attrs.has("data_base64"):
		attrs.fail("data_base64", "must not be given beside data")
	case attrs.has("data"):
		// Here data is a JSON value whatever its type says; a string is still text.
		e.SetDataContentType(event.ApplicationJSON)
		e.DataEncoded = attrs.members["data"]
	case attrs.has("data_base64"):
		e.DataEncoded, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(attrs.text("data_base64"), "=\r\n"))
		if err != nil {
			attrs.fail("data_base64", "is not base64")
		}
	}
	return e, attrs.err
}

func readAttributes(attrs *object) event.Event {
	if attrs.text("specversion") != event.CloudEventsVersionV1 {
		attrs.fail("specversion", `must be "1.0"`)
	}
	ctx := &event.EventContextV1{ID: attrs.text("id"), Type: attrs.text("type"), Source: sourceOf(attrs.text("source"))}
	if attrs.has("subject") {
		ctx.Subject = new(attrs.text("subject"))
	}
	if contentType := attrs.text("datacontenttype"); contentType != "" {
		ctx.DataContentType = &contentType
	}
	if attrs.has("time") {
		ctx.Time = &types.Timestamp{Time: attrs.time("time")}
	}
	ctx.Extensions = map[string]any{attrCorrelation: attrs.correlationID("")}
	if via := attrs.text(attrVia); via != "" {
		ctx.Extensions[attrVia] = via
	}
	if trace := attrs.members[attrTraceParent]; trace.Kind() == '"' {
		ctx.Extensions[attrTraceParent] = unquote(trace)
	}
	return event.Event{Context: ctx}
}

// sourceOf wraps a name as an opaque URI, which the SDK gives back unchanged.
// Parsing it as a URI would refuse "50%" and respell "night shift".
func sourceOf(name string) types.URIRef { return types.URIRef{URL: url.URL{Opaque: name}} }

// correlationID reads the correlation id under any of its spellings. They must
// agree with each other, and with the one known already.
func (o *object) correlationID(known string) string {
	for _, key := range correlationKeys {
		switch id := o.name(key, o.identifier(key)); {
		case id == "":
		case known == "":
			known = id
		case id != known:
			o.fail(key, "disagrees with the event's other correlationid")
		}
	}
	return known
}
