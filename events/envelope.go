package events

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"strconv"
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
)

var correlationKeys = [...]string{attrCorrelation, "correlationId", "correlation_id"}

// An envelope is an event of the SDK on its way to being a message.
type envelope struct {
	event.Event
	message  Message // At first it has only what the extensions say.
	checked  bool    // The data is known to be JSON within the limits.
	saysJSON bool    // It has a datacontenttype, and that is JSON.
}

func newEnvelope(e event.Event, attrs *object) envelope {
	read := envelope{Event: e, message: Message{CorrelationID: attrs.correlationID("")}, saysJSON: isJSON(e.DataContentType())}
	read.message.readFields(attrs, extensions)
	return read
}

// quoteAttribute returns text as a JSON string. Text that is not UTF-8 becomes a
// value that fails under its attribute's name when it is read.
func quoteAttribute(text string) jsontext.Value {
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		return unreadable
	}
	return quoted
}

var unreadable = jsontext.Value("false")

// readEvent reads an event in structured or binary mode.
func (r Rules) readEvent(header map[string][]string, body []byte) (envelope, error) {
	if len(body) > MaxSize {
		return envelope{}, invalid("event", "is larger than the limit of 256 KiB")
	}
	attrs, contentType := r.readHeader(header)
	_, structured := cutPrefixFold(contentType, "application/cloudevents")
	if !structured && (attrs.has("specversion") || attrs.has("type") || attrs.has("id")) {
		return readBinary(&attrs, contentType, body)
	}
	e, err := r.readStructured(body)
	// A relay adds this header, so that the sender's bytes are stored as sent.
	e.message.Via = cmp.Or(attrs.text(attrVia), e.message.Via)
	return e, err
}

// readHeader gathers the ce- headers, whatever their letter case.
func (r Rules) readHeader(header map[string][]string) (attrs object, contentType string) {
	attrs.rules = r
	given := map[string]jsontext.Value{}
	for key, values := range header {
		name, isAttribute := cutPrefixFold(key, "ce-")
		for _, value := range values {
			if strings.EqualFold(key, "content-type") {
				contentType = max(contentType, value) // Any rule will do that ignores map order.
			}
			if !isAttribute {
				continue
			}
			if r >= Rules2 {
				value = unquoteHeader(value)
			}
			if plain, err := url.PathUnescape(value); err == nil {
				value = plain
			}
			name = strings.ToLower(name)
			quoted := quoteAttribute(value)
			if given[name] != nil && !bytes.Equal(given[name], quoted) {
				quoted = unreadable
			}
			given[name] = quoted
		}
	}
	for name, value := range given {
		attrs.members = append(attrs.members, member{[]byte(name), value})
	}
	return attrs, contentType
}

func readBinary(attrs *object, contentType string, body []byte) (envelope, error) {
	e := readAttributes(attrs)
	if contentType != "" && !attrs.has("datacontenttype") {
		e.SetDataContentType(contentType)
		e.saysJSON = isJSON(contentType)
	}
	e.DataEncoded = body
	return e, attrs.err
}

func (r Rules) readStructured(body []byte) (envelope, error) {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if err := checkJSON("event", body, MaxDepth); err != nil {
		return envelope{}, err
	}
	if jsontext.Value(body).Kind() != '{' {
		return envelope{}, invalid("event", "must be a JSON object")
	}
	buffer := newMemberBuffer()
	defer buffer.free()
	attrs := object{rules: r, members: appendMembers(buffer[:0], body)}
	e := readAttributes(&attrs)
	switch data, packed := attrs.get("data"), attrs.has("data_base64"); {
	case data != nil && packed:
		attrs.fail("data_base64", "must not be given beside data")
	case data != nil:
		// Here data is a JSON value whatever its type says; a string is still text.
		e.SetDataContentType("")
		e.DataEncoded, e.checked = data, true
	case packed:
		var err error
		e.DataEncoded, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(attrs.text("data_base64"), "=\r\n"))
		if err != nil {
			attrs.fail("data_base64", "is not base64")
		}
	}
	return e, attrs.err
}

func readAttributes(attrs *object) envelope {
	if attrs.rules >= Rules2 {
		for _, name := range [...]string{"specversion", "id", "source", "type"} {
			if !attrs.has(name) {
				attrs.fail(name, "is required, but is missing")
			}
		}
	}
	if !attrs.isVersion1() {
		attrs.fail("specversion", `must be "1.0"`)
	}
	ctx := &event.EventContextV1{ID: attrs.text("id"), Type: attrs.text("type"), Source: sourceOf(attrs.text("source"))}
	if attrs.has("subject") {
		ctx.Subject = new(attrs.text("subject"))
	}
	if contentType := attrs.text("datacontenttype"); contentType != "" {
		ctx.DataContentType = new(contentType)
	}
	if attrs.has("time") {
		ctx.Time = &types.Timestamp{Time: attrs.time("time")}
	}
	e := newEnvelope(event.Event{Context: ctx}, attrs)
	e.message.zoneless = lacksZone(attrs.get("time"))
	return e
}

func (o *object) isVersion1() bool {
	if v := o.get("specversion"); o.rules >= Rules2 && v.Kind() == '0' {
		n, _ := strconv.ParseFloat(string(v), 64)
		return n == 1
	}
	return o.text("specversion") == event.CloudEventsVersionV1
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
