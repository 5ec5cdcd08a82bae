package events

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Everything here takes text that jsontext has found valid, and so only has to
// find where values end.

// A member is a name and a value of a JSON object, both within its text.
type member struct {
	name  []byte // Unquoted.
	value jsontext.Value
}

// usualMembers is more than most objects have.
const usualMembers = 12

// appendMembers appends the members of an object.
func appendMembers(members []member, object []byte) []member {
	for rest := skipGap(skipGap(object)[1:]); rest[0] != '}'; {
		n := stringLen(rest)
		name := rest[1 : n-1]
		if bytes.IndexByte(name, '\\') >= 0 {
			name = []byte(unquote(rest[:n]))
		}
		rest = skipGap(rest[n:])
		n = valueLen(rest)
		members, rest = append(members, member{name, rest[:n:n]}), skipGap(rest[n:])
	}
	return members
}

// skipGap skips what may stand between two tokens.
func skipGap(text []byte) []byte {
	for text[0] <= ' ' || text[0] == ',' || text[0] == ':' {
		text = text[1:]
	}
	return text
}

// stringLen returns the length of the string that text starts with.
func stringLen(text []byte) int {
	for end := 1; ; end++ {
		end += bytes.IndexByte(text[end:], '"')
		escapes := end
		for text[escapes-1] == '\\' {
			escapes--
		}
		if (end-escapes)%2 == 0 {
			return end + 1
		}
	}
}

// valueLen returns the length of the member's value that text starts with.
func valueLen(text []byte) int {
	if first := text[0]; first != '"' && first != '{' && first != '[' {
		return bytes.IndexAny(text, ",} \t\r\n")
	}
	for n, depth := 0, 0; ; {
		switch n++; text[n-1] {
		case '"':
			n += stringLen(text[n-1:]) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth == 0 {
			return n
		}
	}
}

// tidy returns a copy of a value that is compact, with sorted keys and strings
// in their shortest spelling. If that is an object, o gets its members, unless it has them already.
func (o *object) tidy(v jsontext.Value) jsontext.Value {
	text, isObject := make([]byte, 0, len(v)), v.Kind() == '{'
	if isObject && len(o.members) == 0 {
		o.members = appendMembers(o.members, v)
	}
	if isObject && !slices.ContainsFunc(o.members, member.isUntidy) {
		return appendSorted(text, o.members)
	}
	text, _ = jsontext.AppendFormat(text, v, halfSurrogates, jsontext.ReorderRawObjects(true))
	if isObject {
		o.members = appendMembers(o.members[:0], text)
	}
	return text
}

// isUntidy reports whether m may need more than copying, or may sort in another
// way by its bytes than by UTF-16, as jsontext does.
func (m member) isUntidy() bool {
	return m.value[0] == '{' || m.value[0] == '[' || hasLongEscape(m.value) ||
		slices.ContainsFunc(m.name, func(c byte) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' })
}

// hasLongEscape is false only for text whose escapes are as short as they can be.
func hasLongEscape(text []byte) bool {
	first := bytes.IndexByte(text, '\\')
	return first >= 0 && (bytes.Contains(text[first:], []byte(`\u`)) || bytes.Contains(text[first:], []byte(`\/`)))
}

// appendSorted sorts the members, and appends them as an object.
func appendSorted(text []byte, members []member) []byte {
	slices.SortFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	text = append(text, '{')
	for i, m := range members {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(append(text, '"'), m.name...), `":`...), m.value...)
	}
	return append(text, '}')
}

// hasNumber reports whether a value holds a number.
func hasNumber(text []byte) bool {
	for len(text) > 0 {
		switch c := text[0]; {
		case c == '"':
			text = text[stringLen(text):]
		case '0' <= c && c <= '9':
			return true
		default:
			text = text[1:]
		}
	}
	return false
}
