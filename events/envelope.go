package events

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/go-json-experiment/json/jsontext"
)

// This file reads an event's attributes and data from the bytes of any transport. The
// SDK's parser is not used, since it refuses forms that real producers send: a
// correlation_id attribute, a time with no zone, data_base64 with no content
// type, a source that is not a URI.

const (
	attrCorrelation = "correlationid"
	attrVia         = "via"
)

var correlationKeys = [...]string{attrCorrelation, "correlationId", "correlation_id"}

// An envelope is an event on its way to being a message.
type envelope struct {
	message     Message // At first it has only what the attributes say.
	typ         string
	hasSubject  bool
	contentType string
	data        []byte
	checked     bool // The data is known to be JSON within the limits.
	saysJSON    bool // It has a datacontenttype, and that is JSON.

	attrs, fields object // The members of the event, and those of its data.
	room          [2][usualMembers]member
}

// envelopes holds spare ones, which are most of what decoding would otherwise allocate.
var envelopes = sync.Pool{New: func() any { return new(envelope) }}

func (r Rules) newEnvelope() *envelope {
	e := envelopes.Get().(*envelope)
	e.attrs, e.fields = object{rules: r, members: e.room[0][:0]}, object{rules: r, path: "data.", members: e.room[1][:0]}
	return e
}

func (e *envelope) free() {
	*e = envelope{}
	envelopes.Put(e)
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

// read reads an event in structured or binary mode.
func (e *envelope) read(header map[string][]string, body []byte) error {
	if len(body) > MaxSize {
		return invalid("event", "is larger than the limit of 256 KiB")
	}
	attrs, contentType := e.attrs.rules.readHeader(header)
	_, structured := cutPrefixFold(contentType, "application/cloudevents")
	if !structured && (attrs.has("specversion") || attrs.has("type") || attrs.has("id")) {
		e.attrs = attrs
		return e.readBinary(contentType, body)
	}
	err := e.readStructured(body)
	// A relay adds this header, so that the sender's bytes are stored as sent.
	e.message.Via = cmp.Or(attrs.text(attrVia), e.message.Via)
	return err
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

func (e *envelope) readBinary(contentType string, body []byte) error {
	e.readAttributes()
	if contentType != "" && !e.attrs.has("datacontenttype") {
		e.contentType, e.saysJSON = strings.TrimSpace(contentType), isJSON(contentType)
	}
	e.data = body
	return e.attrs.err
}

func (e *envelope) readStructured(body []byte) error {
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	attrs := &e.attrs
	if !e.readPlain(body) {
		if err := checkJSON("event", body, MaxDepth); err != nil {
			return err
		}
		if jsontext.Value(body).Kind() != '{' {
			return invalid("event", "must be a JSON object")
		}
		attrs.members = appendMembers(attrs.members, body)
	}
	e.readAttributes()
	switch data, packed := attrs.get("data"), attrs.has("data_base64"); {
	case data != nil && packed:
		attrs.fail("data_base64", "must not be given beside data")
	case data != nil:
		// Here data is a JSON value whatever its type says; a string is still text.
		e.contentType, e.data, e.checked = "", data, true
	case packed:
		var err error
		e.data, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(attrs.text("data_base64"), "=\r\n"))
		if err != nil {
			attrs.fail("data_base64", "is not base64")
		}
	}
	return attrs.err
}

func (e *envelope) readAttributes() {
	attrs, m := &e.attrs, &e.message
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
	m.ID, e.typ, m.Sender = attrs.text("id"), attrs.text("type"), attrs.text("source")
	m.Channel, e.hasSubject = attrs.text("subject"), attrs.has("subject")
	e.contentType = attrs.text("datacontenttype")
	m.Time, m.zoneless = attrs.time("time").UTC(), lacksZone(attrs.get("time"))
	e.readExtensions()
}

func (e *envelope) readExtensions() {
	e.saysJSON, e.message.CorrelationID = isJSON(e.contentType), e.attrs.correlationID("")
	e.message.readFields(&e.attrs, extensions)
}

func (o *object) isVersion1() bool {
	switch v := o.get("specversion"); {
	case string(v) == `"1.0"`:
		return true
	case o.rules >= Rules2 && v.Kind() == '0':
		n, _ := strconv.ParseFloat(string(v), 64)
		return n == 1
	}
	return o.text("specversion") == event.CloudEventsVersionV1
}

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
