package events

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"
)

// Most events are plain: all their attributes are strings, and so are all the members of their data.
// This file checks such text and finds its members in one pass, where the general way takes four. It
// accepts only valid JSON, and all else goes the general way, which names any fault.

// readPlain finds the members of an event and of its data, or reports false if it is not plain.
func (e *envelope) readPlain(text []byte) bool {
	if rest := e.attrs.cutPlain(text, &e.fields); rest != nil && len(rest) == 0 && utf8.Valid(text) {
		return true
	}
	e.attrs.members, e.fields.members = e.attrs.members[:0], e.fields.members[:0]
	return false
}

// cutPlain takes the members of the object that text starts with, and returns what follows it, or
// nil. If there is an object for them, it gets the members of this one's data.
func (o *object) cutPlain(text []byte, data *object) (rest []byte) {
	for rest = cutMark(text, '{'); len(o.members) < usualMembers; {
		n, escaped := plainStringLen(rest)
		if n == 0 || escaped {
			return nil
		}
		name, value := rest[1:n-1], cutMark(rest[n:], ':')
		if slices.ContainsFunc(o.members, func(m member) bool { return bytes.Equal(m.name, name) }) {
			return nil
		}
		if n, _ = plainStringLen(value); n == 0 && data != nil && string(name) == "data" {
			n = len(value) - len(data.cutPlain(value, nil))
		}
		if n == 0 || n == len(value) {
			return nil
		}
		o.members = append(o.members, member{name, value[:n:n]})
		if value[n] == '}' {
			return value[n+1:]
		}
		rest = cutMark(value[n:], ',')
	}
	return nil
}

// cutMark returns what follows a mark and perhaps a space, or nil if text does not start with it.
func cutMark(text []byte, mark byte) []byte {
	switch {
	case len(text) < 2 || text[0] != mark:
		return nil
	case text[1] == ' ':
		return text[2:]
	}
	return text[1:]
}

// plainStringLen returns the length of the string that text starts with, or 0. It takes no \u.
func plainStringLen(text []byte) (n int, escaped bool) {
	if len(text) == 0 || text[0] != '"' {
		return 0, false
	}
	for n = 1; ; n += 2 {
		switch n += literalLen(text[n:]); {
		case n < len(text) && text[n] == '"':
			return n + 1, escaped
		case n+1 >= len(text) || text[n] != '\\' || strings.IndexByte(`"\/bfnrt`, text[n+1]) < 0:
			return 0, false
		}
		escaped = true
	}
}

// literalLen returns how many bytes come before the first quote, backslash or control character.
func literalLen(text []byte) (n int) {
	const each = 0x0101010101010101
	for ; n+8 <= len(text); n += 8 {
		// A subtraction borrows only at such a byte, so the lowest bit that is left is in the first of them.
		x := binary.LittleEndian.Uint64(text[n:])
		if found := ((x - ' '*each) | ((x ^ '"'*each) - each) | ((x ^ '\\'*each) - each)) &^ x & (0x80 * each); found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}
