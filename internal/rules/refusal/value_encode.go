package refusal

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// A layout is a set of arguments to Python's json.dumps. All write pure ASCII.
type layout struct {
	comma, colon, indent string
	sortKeys             bool
}

var (
	canonical = layout{comma: ", ", colon: ": ", sortKeys: true}
	compact   = layout{comma: ",", colon: ":"}
	indented  = layout{comma: ",", colon: ": ", indent: "  "}
)

// The characters that have a short escape, and the letter of each.
const (
	shortEscaped = "\"\\\b\f\n\r\t"
	shortEscapes = `"\bfnrt`
)

func (l layout) encode(v value) []byte { return l.appendValue(make([]byte, 0, 1024), v, 0) }

func (l layout) appendValue(b []byte, v value, depth int) []byte {
	switch v.kind {
	case kindNull:
		return append(b, "null"...)
	case kindString:
		return appendString(b, v.text)
	case kindList:
		return append(l.appendMembers(append(b, '['), v, depth), ']')
	case kindObject:
		return append(l.appendMembers(append(b, '{'), v, depth), '}')
	}
	return append(b, v.text...)
}

func (l layout) appendMembers(b []byte, v value, depth int) []byte {
	members := v.members
	if len(members) == 0 {
		return b
	}
	if l.sortKeys && v.kind == kindObject {
		members = slices.Clone(members)
		slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	}
	for i, m := range members {
		if i > 0 {
			b = append(b, l.comma...)
		}
		b = l.appendBreak(b, depth+1)
		if v.kind == kindObject {
			b = append(appendString(b, m.key), l.colon...)
		}
		b = l.appendValue(b, m.value, depth+1)
	}
	return l.appendBreak(b, depth)
}

func (l layout) appendBreak(b []byte, depth int) []byte {
	if l.indent == "" {
		return b
	}
	return append(append(b, '\n'), strings.Repeat(l.indent, depth)...)
}

func appendString(b []byte, s string) []byte {
	b = append(b, '"')
	for {
		n := plainLen(s)
		b = append(b, s[:n]...)
		if n == len(s) {
			return append(b, '"')
		}
		r, size := firstCodePoint(s[n:])
		b, s = appendEscaped(b, r), s[n+size:]
	}
}

// plainLen returns how many bytes at the start of s stand for themselves in a string.
func plainLen(s string) (n int) {
	for n < len(s) && s[n] >= ' ' && s[n] <= '~' && s[n] != '"' && s[n] != '\\' {
		n++
	}
	return n
}

func appendEscaped(b []byte, r rune) []byte {
	if i := strings.IndexRune(shortEscaped, r); i >= 0 {
		return append(b, '\\', shortEscapes[i])
	}
	if r > 0xffff {
		high, low := utf16.EncodeRune(r)
		return fmt.Appendf(b, `\u%04x\u%04x`, high, low)
	}
	return fmt.Appendf(b, `\u%04x`, r)
}
