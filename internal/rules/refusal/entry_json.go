package refusal

import (
	"errors"
	"fmt"
	"slices"
)

const (
	keyTags     = "tags"
	keyID       = "entry_id"
	keyPrevHash = "prev_hash"
	keyHash     = "entry_hash"
	keyTime     = "timestamp"
	keyPython   = "python"
)

// A field ties one of Python's keys to the place in an Entry that shows it.
// Exactly one of the pointers is set.
type field struct {
	key   string
	text  *string
	list  *[]string
	exact *value
}

// fields lists e's fields in the order in which Python exports them.
func (e *Entry) fields() [9]field {
	return [...]field{
		{key: "situation", text: &e.Situation},
		{key: "options", list: &e.Options},
		{key: "refused", text: &e.Refused},
		{key: "reason", text: &e.Reason},
		{key: keyTags, list: &e.Tags},
		{key: keyTime, exact: &e.timestamp},
		{key: keyID, text: &e.ID},
		{key: keyPrevHash, text: &e.PrevHash},
		{key: keyHash, text: &e.Hash},
	}
}

func (f field) get() value {
	switch {
	case f.text != nil:
		return stringOf(*f.text)
	case f.list != nil:
		return listOf(*f.list)
	}
	return *f.exact
}

func (f field) set(v value) {
	switch {
	case f.text != nil:
		*f.text = v.readable()
	case f.list != nil:
		*f.list = v.readableList()
	default:
		*f.exact = v
	}
}

// shows reports whether the field still holds what set(v) put there.
func (f field) shows(v value) bool {
	if f.text != nil {
		return *f.text == v.readable()
	}
	return slices.Equal(*f.list, v.readableList())
}

// value returns e as Python holds it.
func (e Entry) value() value {
	fields := e.fields()
	members := make([]member, len(fields))
	for i, f := range fields {
		v, ok := e.originals[f.key]
		if !ok || !f.shows(v) {
			v = f.get()
		}
		members[i] = member{f.key, v}
	}
	return objectOf(members...)
}

// entryFrom reads an entry as Python's loader does: tags may be left out, and
// no key may be added. Python has defaults for four more keys, but an entry
// that relies on one cannot match its hash.
func entryFrom(object value) (Entry, error) {
	if object.kind != kindObject {
		return Entry{}, errors.New("not a JSON object")
	}
	e := Entry{Content: Content{Tags: []string{}}}
	known := 0
	for _, f := range e.fields() {
		v, ok := object.lookup(f.key)
		if !ok {
			if f.key == keyTags {
				continue
			}
			return Entry{}, fmt.Errorf("no %q", f.key)
		}
		known++
		f.set(v)
		if !f.get().equal(v) {
			if e.originals == nil {
				e.originals = map[string]value{}
			}
			e.originals[f.key] = v
		}
	}
	if known < len(object.members) {
		return Entry{}, errors.New("a key that is none of an entry's nine")
	}
	return e, nil
}

// MarshalJSON returns compact, strictly valid JSON: normally an object with
// Python's nine keys. Whatever carries it must keep the timestamp's digits as
// they are. An entry with anything but plain text and a finite timestamp is
// instead written in Python's dialect and wrapped in a string:
//
//	{"python":"{\"situation\":\"\\ud800\", ... \"timestamp\":NaN, ...}"}
func (e Entry) MarshalJSON() ([]byte, error) {
	text := compact.encode(e.value())
	if len(e.originals) == 0 && e.timestamp.isFinite() {
		return text, nil
	}
	return compact.encode(objectOf(member{keyPython, stringOf(string(text))})), nil
}

// UnmarshalJSON reads either form that [Entry.MarshalJSON] writes. It does not
// check the hash.
func (e *Entry) UnmarshalJSON(data []byte) error {
	v, err := parse(string(data))
	if wrapped, ok := v.lookup(keyPython); ok && len(v.members) == 1 {
		v, err = parse(wrapped.text)
	}
	if err != nil {
		return fmt.Errorf("read ledger entry: %w", err)
	}
	entry, err := entryFrom(v)
	if err != nil {
		return fmt.Errorf("read ledger entry: %w", err)
	}
	*e = entry
	return nil
}
