package eventfile

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"net/textproto"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
)

// A record is an event as a broker holds it, in structured or binary mode.
type record struct {
	header  map[string]string // By name in lower case.
	body    []byte
	subject string         // On NATS.
	stored  jsontext.Value // When NATS stored it.
}

// A dump is a record as Kafka's tools or `nats stream get --json` print it.
type dump struct {
	SpecVersion jsontext.Value `json:"specversion"`

	Topic   string         `json:"topic"`
	Headers jsontext.Value `json:"headers"`
	Value   jsontext.Value `json:"value"`
	Payload jsontext.Value `json:"payload"` // What kcat calls the value.

	Subject string         `json:"subject"`
	Seq     uint64         `json:"seq"`
	Hdrs    []byte         `json:"hdrs"`
	Data    []byte         `json:"data"`
	Time    jsontext.Value `json:"time"`
}

// readRecord reports false for text that is not a broker's record.
func readRecord(text []byte) (r record, ok bool) {
	var d dump
	if json.Unmarshal(text, &d) != nil || d.SpecVersion != nil {
		return r, false
	}
	if d.Subject != "" && d.Seq != 0 {
		return record{natsHeader(d.Hdrs), d.Data, d.Subject, d.Time}, true
	}
	if d.Value == nil {
		d.Value = d.Payload
	}
	r = record{header: kafkaHeader(d.Headers), body: []byte(textOf(d.Value))}
	return r, d.Topic != "" && d.Value != nil || r.header["ce-specversion"] != ""
}

// textOf returns a string's text, nothing for null, and any other value's JSON.
func textOf(v jsontext.Value) (text string) {
	if json.Unmarshal(v, &text) != nil {
		return string(v)
	}
	return text
}

// kafkaHeader reads an object, a list of {"key", "value"}, or a list of names and values in turn.
func kafkaHeader(v jsontext.Value) map[string]string {
	header := map[string]string{}
	set := func(name string, value jsontext.Value) {
		header[strings.Replace(strings.ToLower(name), "ce_", "ce-", 1)] = unquoted(textOf(value))
	}
	var (
		object map[string]jsontext.Value
		pairs  []struct {
			Key   string         `json:"key"`
			Value jsontext.Value `json:"value"`
		}
		flat []jsontext.Value
	)
	switch {
	case json.Unmarshal(v, &object) == nil:
		for name, value := range object {
			set(name, value)
		}
	case json.Unmarshal(v, &pairs) == nil:
		for _, p := range pairs {
			set(p.Key, p.Value)
		}
	case json.Unmarshal(v, &flat) == nil:
		for ; len(flat) >= 2; flat = flat[2:] {
			set(textOf(flat[0]), flat[1])
		}
	}
	return header
}

func natsHeader(block []byte) map[string]string {
	_, lines, _ := bytes.Cut(block, []byte("\n")) // The first has the version.
	given, _ := textproto.NewReader(bufio.NewReader(bytes.NewReader(lines))).ReadMIMEHeader()
	header := map[string]string{}
	for name, values := range given {
		value := unquoted(values[0])
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		header[strings.ToLower(name)] = value
	}
	return header
}

func unquoted(value string) string {
	if plain, err := strconv.Unquote(value); err == nil && value[0] == '"' {
		return plain
	}
	return value
}

// unwrap decodes the record's event into e, whose text becomes that event in structured mode.
func (r record) unwrap(e *Entry, rules events.Rules) (err error) {
	text := r.structured()
	if _, sender := events.ParseSubject(r.subject); sender != "" {
		e.Message, err = rules.DecodeNATS(r.subject, nil, text)
	} else {
		e.Message, err = rules.Decode(nil, text)
	}
	if err == nil {
		e.Text = text // A record that is refused stays wrapped, so that publishing it is refused too.
	}
	return err
}

// structured returns the event with what the broker knows of it: a channel that
// only the subject names, and the time that the bus went by.
func (r record) structured() []byte {
	event := map[string]jsontext.Value{}
	if r.header["ce-specversion"] != "" && !strings.HasPrefix(r.header["content-type"], "application/cloudevents") {
		r.addBinary(event)
	} else if jsontext.Value(r.body).Kind() != '{' || json.Unmarshal(r.body, &event) != nil {
		return r.body // The decoder will name its fault.
	}
	if channel, _ := events.ParseSubject(r.subject); channel != "" && event["subject"] == nil {
		event["subject"] = quoted(channel)
	}
	if r.stored != nil {
		event["time"] = r.stored
	}
	text, _ := json.Marshal(event, json.Deterministic(true)) // Every value is valid JSON.
	return text
}

func (r record) addBinary(event map[string]jsontext.Value) {
	if contentType := r.header["content-type"]; contentType != "" {
		event["datacontenttype"] = quoted(contentType)
	}
	for name, value := range r.header {
		if attribute, ok := strings.CutPrefix(name, "ce-"); ok {
			event[attribute] = quoted(value)
		}
	}
	if len(r.body) > 0 {
		event["data_base64"] = quoted(base64.StdEncoding.EncodeToString(r.body))
	}
}

func quoted(text string) jsontext.Value {
	v, _ := jsontext.AppendQuote(nil, text) // It replaces what is not UTF-8.
	return v
}
