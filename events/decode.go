package events

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"mime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"github.com/go-json-experiment/json/jsontext"
)

// Decode reads one message from JSON text (with a nil header) or from an HTTP
// request's header and body, in structured or binary mode, as [NewestRules] do.
// Every error is an [*InvalidError].
func Decode(header map[string][]string, body []byte) (Message, error) {
	return NewestRules.Decode(header, body)
}

// Decode is the function [Decode] under these rules.
func (r Rules) Decode(header map[string][]string, body []byte) (Message, error) {
	e := r.newEnvelope()
	defer e.free()
	if err := e.decode(header, body, DefaultChannel); err != nil {
		return Message{}, err
	}
	return e.message, nil
}

// DecodeNATS is [Decode] for a NATS message, as published or as stored. The
// subject gives the channel if the event names none, and must spell the
// message's channel and sender exactly.
func DecodeNATS(subject string, header map[string][]string, body []byte) (Message, error) {
	return NewestRules.DecodeNATS(subject, header, body)
}

// DecodeNATS is the function [DecodeNATS] under these rules. A stored message is
// to be read under the rules that were in force when it was stored.
func (r Rules) DecodeNATS(subject string, header map[string][]string, body []byte) (Message, error) {
	e := r.newEnvelope()
	defer e.free()
	channel, sender := ParseSubject(subject)
	if err := e.decode(header, body, cmp.Or(channel, DefaultChannel)); err != nil {
		return Message{}, err
	}
	m := &e.message
	if m.route() != routeOf(subject) {
		field := "subject"
		if sender != m.Sender {
			field = "source"
		}
		return Message{}, invalid(field, "does not match the NATS subject, which for this %s must end in %s", m.Word, m.route())
	}
	return *m, nil
}

// FromEvent reads a message from an event of the CloudEvents SDK. Every error
// is an [*InvalidError].
func FromEvent(e event.Event) (Message, error) {
	if len(e.Data()) > MaxSize {
		return Message{}, invalid("event", "is larger than the limit of 256 KiB")
	}
	read := NewestRules.newEnvelope()
	defer read.free()
	for name, value := range e.Extensions() {
		text, _ := types.Format(value) // Every extension of a valid event has a canonical string.
		read.attrs.members = append(read.attrs.members, member{[]byte(name), quoteAttribute(text)})
	}
	m := &read.message
	m.ID, m.Sender, m.Channel, m.Time = e.ID(), e.Source(), e.Subject(), e.Time().UTC()
	read.typ, read.contentType, read.data = e.Type(), e.DataContentType(), e.Data()
	read.readExtensions()
	if err := cmp.Or(read.attrs.err, validate(e)); err != nil {
		return Message{}, err
	}
	if err := read.finish(DefaultChannel); err != nil {
		return Message{}, err
	}
	return *m, nil
}

// decode fills in the message, whose channel is that one if the event names none.
func (e *envelope) decode(header map[string][]string, body []byte, channel string) error {
	if err := e.read(header, body); err != nil {
		return err
	}
	if err := e.validate(); err != nil {
		return err
	}
	return e.finish(channel)
}

// finish reads the word and the data of a valid event.
func (e *envelope) finish(channel string) error {
	m, rules := &e.message, e.attrs.rules
	bare, qhorus := cutPrefixFold(e.typ, qhorusTypePrefix)
	word, ok := ParseWord(bare)
	if !ok {
		return invalid("type", "%.64q is not %s<word> for any of the twelve words", e.typ, messageTypePrefix)
	}
	m.Word, m.Channel = word, cmp.Or(m.Channel, channel)
	if err := e.tidyData(); err != nil {
		return err
	}
	if rules >= Rules2 && e.saysJSON {
		m.unwrapData(&e.fields)
	}
	if err := m.readData(&e.fields, qhorus); err != nil {
		return err
	}
	return m.checkNames(rules)
}

// validate is the function validate for an event that was read from bytes.
func (e *envelope) validate() error {
	if e.contentType != "" {
		if _, _, err := mime.ParseMediaType(strings.TrimSpace(e.contentType)); err != nil {
			return invalidAttribute("datacontenttype")
		}
	}
	switch m := &e.message; {
	case blank(m.ID):
		return invalidAttribute("id")
	case blank(m.Sender):
		return invalidAttribute("source")
	case e.hasSubject && blank(m.Channel):
		return invalidAttribute("subject")
	case blank(e.typ):
		return invalidAttribute("type")
	}
	return nil
}

// validate runs the SDK's checks, and names the first field that fails them.
func validate(e event.Event) error {
	if faults, ok := errors.AsType[event.ValidationError](e.Validate()); ok {
		return invalidAttribute(slices.Min(slices.Collect(maps.Keys(faults))))
	}
	if e.SpecVersion() != event.CloudEventsVersionV1 {
		return invalid("specversion", `must be "1.0"`)
	}
	return nil
}

func invalidAttribute(name string) error {
	switch name {
	case "id", "source", "type", "specversion":
		return invalid(name, "is required")
	case "subject":
		return invalid(name, "must not be blank")
	}
	return invalid(name, "is not valid in a CloudEvent")
}

// tidyData gives the message its data as compact JSON with sorted keys. Data that
// is not JSON becomes a string: its text, or else its base64.
func (e *envelope) tidyData() (err error) {
	raw, m := e.data, &e.message
	switch {
	case len(raw) == 0:
		return nil
	case e.checked:
		m.data = e.fields.tidy(raw)
		return nil
	}
	mediaType, _, hasParameters := strings.Cut(strings.ToLower(e.contentType), ";")
	if hasParameters {
		mediaType = strings.TrimSpace(mediaType)
	}
	saysJSON := strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
	if saysJSON || !strings.HasPrefix(mediaType, "text/") && jsontext.Value(raw).IsValid(halfSurrogates) && utf8.Valid(raw) {
		if err := checkJSON("data", raw, MaxDepth-1); err != nil || jsontext.Value(raw).Kind() == 'n' {
			return err
		}
		m.data = e.fields.tidy(raw)
		return nil
	}
	if !utf8.Valid(raw) {
		raw = base64.StdEncoding.AppendEncode(nil, raw)
	}
	m.data, err = jsontext.AppendQuote(nil, raw)
	return err
}

func (m *Message) checkNames(rules Rules) error {
	var attrs object
	attrs.name("source", m.Sender)
	attrs.name("subject", m.Channel)
	attrs.name(attrCorrelation, m.CorrelationID)
	attrs.name(attrVia, m.Via)
	if m.CorrelationID == "" && m.Word != WordEvent && m.Word != WordRefusal {
		if rules >= Rules2 {
			attrs.fail(attrCorrelation, "is required on %s, but is missing", m.Word)
		} else {
			attrs.fail(attrCorrelation, "is required on %s", m.Word)
		}
	}
	return attrs.err
}
