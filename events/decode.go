package events

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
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
	e, err := r.readEvent(header, body)
	if err != nil {
		return Message{}, err
	}
	return r.fromEvent(&e, DefaultChannel)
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
	e, err := r.readEvent(header, body)
	if err != nil {
		return Message{}, err
	}
	channel, sender := ParseSubject(subject)
	m, err := r.fromEvent(&e, cmp.Or(channel, DefaultChannel))
	if err != nil {
		return Message{}, err
	}
	if m.route() != routeOf(subject) {
		field := "subject"
		if sender != m.Sender {
			field = "source"
		}
		return Message{}, invalid(field, "does not match the NATS subject, which for this %s must end in %s", m.Word, m.route())
	}
	return m, nil
}

// FromEvent reads a message from an event of the CloudEvents SDK. Every error
// is an [*InvalidError].
func FromEvent(e event.Event) (Message, error) {
	if len(e.Data()) > MaxSize {
		return Message{}, invalid("event", "is larger than the limit of 256 KiB")
	}
	attrs := object{rules: NewestRules}
	for name, value := range e.Extensions() {
		text, _ := types.Format(value) // Every extension of a valid event has a canonical string.
		attrs.members = append(attrs.members, member{[]byte(name), quoteAttribute(text)})
	}
	read := newEnvelope(e, &attrs)
	if attrs.err != nil {
		return Message{}, attrs.err
	}
	return NewestRules.fromEvent(&read, DefaultChannel)
}

func (r Rules) fromEvent(e *envelope, channel string) (Message, error) {
	if err := validate(e.Event); err != nil {
		return Message{}, err
	}
	bare, qhorus := cutPrefixFold(e.Type(), qhorusTypePrefix)
	word, ok := ParseWord(bare)
	if !ok {
		return Message{}, invalid("type", "%.64q is not %s<word> for any of the twelve words", e.Type(), messageTypePrefix)
	}
	m := &e.message
	m.ID, m.Word, m.Sender, m.Channel, m.Time = e.ID(), word, e.Source(), cmp.Or(e.Subject(), channel), e.Time().UTC()
	var err error
	if m.data, err = dataOf(e); err != nil {
		return Message{}, err
	}
	if r >= Rules2 && e.saysJSON {
		m.unwrapData(r)
	}
	if err := m.readData(r, qhorus); err != nil {
		return Message{}, err
	}
	if err := m.checkNames(r); err != nil {
		return Message{}, err
	}
	return *m, nil
}

// validate runs the SDK's checks, and names the first field that fails them.
func validate(e event.Event) error {
	if faults, ok := errors.AsType[event.ValidationError](e.Validate()); ok {
		switch field := slices.Min(slices.Collect(maps.Keys(faults))); field {
		case "id", "source", "type", "specversion":
			return invalid(field, "is required")
		case "subject":
			return invalid(field, "must not be blank")
		default:
			return invalid(field, "is not valid in a CloudEvent")
		}
	}
	if e.SpecVersion() != event.CloudEventsVersionV1 {
		return invalid("specversion", `must be "1.0"`)
	}
	return nil
}

// dataOf returns an event's data as compact JSON with sorted keys. Data that
// is not JSON becomes a string: its text, or else its base64.
func dataOf(e *envelope) (jsontext.Value, error) {
	raw := e.Data()
	switch {
	case len(raw) == 0:
		return nil, nil
	case e.checked:
		return tidy(raw), nil
	}
	mediaType := strings.ToLower(e.DataMediaType())
	saysJSON := strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
	if saysJSON || !strings.HasPrefix(mediaType, "text/") && jsontext.Value(raw).IsValid(halfSurrogates) && utf8.Valid(raw) {
		if err := checkJSON("data", raw, MaxDepth-1); err != nil || jsontext.Value(raw).Kind() == 'n' {
			return nil, err
		}
		return tidy(raw), nil
	}
	if !utf8.Valid(raw) {
		raw = base64.StdEncoding.AppendEncode(nil, raw)
	}
	return jsontext.AppendQuote(nil, raw)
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
