package events

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// From rules 2 on, this file puts keys and data into their clean form before
// the fields are read.

// respell gives a key's exact name to the first member that has it in another
// letter case and that read finds no fault in. If the key is there, it does nothing.
func (o *object) respell(key string, read func(trial *object)) {
	for i, m := range o.members {
		if !m.isNamed(key) || o.has(key) {
			continue
		}
		m.name = []byte(key)
		trial := object{rules: o.rules, members: []member{m}}
		read(&trial)
		if trial.err == nil {
			o.members[i] = m
		}
	}
}

// isNamed reports whether m has a value, and that name in any letter case.
func (m member) isNamed(key string) bool {
	return len(m.name) == len(key) && m.value[0] != 'n' && bytes.EqualFold(m.name, []byte(key))
}

func (m *Message) respellData(data *object) {
	if !slices.ContainsFunc(data.members, member.hasCapital) {
		return
	}
	if !slices.ContainsFunc(correlationKeys[:], data.has) {
		for _, key := range correlationKeys {
			data.respell(key, func(trial *object) { trial.correlationID(m.CorrelationID) })
		}
	}
	for _, f := range dataFields {
		if !f.isReadOn(m.Word, data.rules) || f.key == "artefacts" && data.has("artifacts") {
			continue
		}
		read := func(trial *object) {
			scratch := Message{Word: m.Word, Content: asContent(data.get("content"))}
			f.read(trial, &scratch)
			trial.keep(scratch.refusalErr)
		}
		data.respell(f.key, read)
		if f.key == "artefacts" {
			data.respell("artifacts", read)
		}
	}
}

func (m member) hasCapital() bool {
	return slices.ContainsFunc(m.name, func(c byte) bool { return 'A' <= c && c <= 'Z' })
}

func (o *object) respellRefusal() {
	for _, key := range [...]string{"situation", "refused", "reason"} {
		o.respell(key, func(trial *object) { trial.text(key) })
	}
	for _, key := range [...]string{"options", "tags"} {
		o.respell(key, func(trial *object) { trial.texts(key) })
	}
	o.respell("holdout", func(trial *object) { trial.flag("holdout") })
}

// checkHoldout rejects a REFUSAL that seems meant as a holdout but would not be
// read as one, since a secret cannot be unpublished.
func (m *Message) checkHoldout(data *object) {
	if m.Word != WordRefusal {
		return
	}
	if slices.ContainsFunc(data.members, member.resemblesHoldout) {
		data.fail("holdout", "must be inside refusal, or the entry would be public")
	}
	if v := data.get("refusal"); v.Kind() == '{' {
		data.nested("refusal", v, func(o *object) {
			o.respellRefusal()
			if slices.ContainsFunc(o.members, func(m member) bool { return m.resemblesHoldout() && string(m.name) != "holdout" }) {
				o.fail("holdout", "must be spelt so, and be true or false, or the entry would be public")
			}
		})
	}
}

var withoutDashes = strings.NewReplacer("_", "", "-", "")

func (m member) resemblesHoldout() bool {
	return member{[]byte(withoutDashes.Replace(string(m.name))), m.value}.isNamed("holdout")
}

// unwrapData replaces data that was encoded twice, as a string that holds an
// object with one of the word's fields, by that object.
func (m *Message) unwrapData(data *object) {
	if m.data.Kind() != '"' || !slices.Contains([]Word{WordCommand, WordQuery, WordHandoff, WordReview, WordRefusal}, m.Word) {
		return
	}
	inner := jsontext.Value(unquote(m.data))
	if checkJSON("data", inner, MaxDepth-1) != nil || inner.Kind() != '{' {
		return
	}
	members := appendMembers(nil, inner)
	for _, f := range dataFields {
		if f.words != nil && f.isReadOn(m.Word, data.rules) && slices.ContainsFunc(members, func(m member) bool { return m.isNamed(f.key) }) {
			m.data = data.tidy(inner)
			return
		}
	}
}

func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.ToLower(strings.TrimSpace(mediaType))
	return strings.HasSuffix(mediaType, "/json") || strings.HasSuffix(mediaType, "+json")
}

var (
	quotedHeader = regexp.MustCompile(`^"([^"\\]|\\.)*"$`)
	headerEscape = regexp.MustCompile(`\\(.)`)
)

// unquoteHeader returns what a value stands for if it is one of HTTP's quoted strings.
func unquoteHeader(value string) string {
	if !quotedHeader.MatchString(value) {
		return value
	}
	return headerEscape.ReplaceAllString(value[1:len(value)-1], "$1")
}
