package events

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Text is checked to be UTF-8 before it is parsed, so all that this lets
// through is half a surrogate pair, as left by cutting a string short in Python
// or JavaScript. It reads as U+FFFD.
var halfSurrogates = jsontext.AllowInvalidUTF8(true)

// An object is one level of a JSON object. It remembers the first member that
// was not what its reader asked for, so that a reader checks once, at the end.
type object struct {
	rules   Rules
	path    string // Goes before a member's name in errors.
	members []member
	err     error
}

// get returns a member's value, or nil if it is absent or null.
func (o *object) get(name string) jsontext.Value {
	for i := range o.members {
		if m := &o.members[i]; string(m.name) == name && m.value[0] != 'n' {
			return m.value
		}
	}
	return nil
}

func (o *object) has(name string) bool { return o.get(name) != nil }

func (o *object) fail(name, format string, args ...any) {
	o.keep(invalid(o.path+name, format, args...))
}

func (o *object) keep(err error) {
	if o.err == nil {
		o.err = err
	}
}

// spelling returns whichever of two spellings the object uses.
func (o *object) spelling(usual, other string) string {
	if !o.has(usual) && o.has(other) {
		return other
	}
	return usual
}

func (o *object) text(name string) string {
	v := o.get(name)
	if v != nil && v.Kind() != '"' {
		o.fail(name, "must be a string")
		return ""
	}
	return unquote(v)
}

func (o *object) flag(name string) bool {
	kind := o.get(name).Kind()
	if o.has(name) && kind != 't' && kind != 'f' {
		o.fail(name, "must be true or false")
	}
	return kind == 't'
}

// identifier reads a string, or an integer as its digits.
func (o *object) identifier(name string) string {
	v := o.get(name)
	switch {
	case v == nil || v.Kind() == '"':
		return unquote(v)
	case v.Kind() == '0' && !bytes.ContainsAny(v, ".eE"):
		return string(v)
	}
	o.fail(name, "must be a string or an integer")
	return ""
}

// name checks that a member's value, unless empty, is a name.
func (o *object) name(member, value string) string {
	if value == "" {
		return ""
	}
	if err := CheckName(value); err != nil {
		o.fail(member, "%v", err)
	}
	return value
}

func (o *object) digest(name string) string {
	s := strings.ToLower(o.text(name))
	if o.has(name) && (len(s) != 64 || strings.Trim(s, "0123456789abcdef") != "") {
		o.fail(name, "must be 64 hex digits")
	}
	return s
}

func (o *object) list(name string) (items []jsontext.Value) {
	if v := o.get(name); v != nil && json.Unmarshal(v, &items) != nil {
		o.fail(name, "must be a list")
	}
	return items
}

func (o *object) texts(name string) (texts []string) {
	for _, item := range o.list(name) {
		if item.Kind() != '"' {
			o.fail(name, "must be a list of strings")
			return nil
		}
		texts = append(texts, unquote(item))
	}
	return texts
}

// nested reads a value of this object as an object of its own.
func (o *object) nested(name string, v jsontext.Value, read func(*object)) {
	if v.Kind() != '{' {
		o.fail(name, "must be an object")
		return
	}
	inner := &object{rules: o.rules, path: o.path + name + ".", members: appendMembers(nil, v)}
	read(inner)
	o.keep(inner.err)
}

// unquote returns the text of a valid JSON string, or "" for no value.
func unquote(v jsontext.Value) string {
	if len(v) < 2 {
		return ""
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return string(v[1 : len(v)-1])
	}
	text, _ := jsontext.AppendUnquote(nil, v) // It fails only on half a surrogate pair, which it replaces.
	return string(text)
}

// asContent returns a string's text, or any other value's JSON text.
func asContent(v jsontext.Value) string {
	if v.Kind() == '"' {
		return unquote(v)
	}
	return string(v)
}

// checkJSON refuses text that is not UTF-8, is nested deeper than depth, or is not JSON.
func checkJSON(field string, text []byte, depth int) error {
	switch {
	case !utf8.Valid(text):
		return invalid(field, "is not UTF-8")
	case isDeeper(text, depth):
		return invalid(field, "is nested deeper than the limit of %d levels", MaxDepth)
	case !jsontext.Value(text).IsValid(halfSurrogates):
		return syntaxError(field, json.Unmarshal(text, new(jsontext.Value), halfSurrogates))
	}
	return nil
}

func isDeeper(text []byte, depth int) bool {
	if bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("[")) <= depth {
		return false
	}
	for dec := jsontext.NewDecoder(bytes.NewBuffer(text), halfSurrogates); dec.StackDepth() <= depth; {
		if _, err := dec.ReadToken(); err != nil {
			return false // The end, or a fault that parsing will name.
		}
	}
	return true
}

// syntaxError describes bad JSON without quoting it.
func syntaxError(field string, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case !ok:
		return invalid(field, "must be a JSON object")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return invalid(field, "is JSON that is cut short")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return invalid(field, "has the key %.64q twice", syntax.JSONPointer.LastToken())
	}
	return invalid(field, "is not valid JSON at byte %d", syntax.ByteOffset+1)
}
