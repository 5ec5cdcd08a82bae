package refusal

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A value is what Python's json module reads and writes. Go's JSON packages
// cannot stand in for it: it has NaN, Infinity, lone surrogates and integers of
// any size, and keeps 1 apart from 1.0, all of which reach the hash.
type value struct {
	kind kind
	// text is a number or boolean as Python prints it, or a string in UTF-8
	// extended to lone surrogates (WTF-8), which sorts by code point.
	text    string
	members []member // a list's have no keys
}

type member struct {
	key string
	value
}

type kind uint8

const (
	kindNull kind = iota
	kindBool
	kindNumber
	kindString
	kindList
	kindObject
)

func stringOf(s string) value { return value{kind: kindString, text: s} }

func intOf(n int) value { return value{kind: kindNumber, text: strconv.Itoa(n)} }

func objectOf(members ...member) value { return value{kind: kindObject, members: members} }

func listOf(texts []string) value {
	list := value{kind: kindList, members: make([]member, 0, len(texts))}
	for _, s := range texts {
		list.add(stringOf(s))
	}
	return list
}

// floatOf spells f as Python does: the shortest digits that read back the same,
// with an exponent below 1e-4 and from 1e16, and otherwise always a point.
func floatOf(f float64) value {
	var text string
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		text = "Infinity"
	case math.IsInf(f, -1):
		text = "-Infinity"
	case size >= 1e16, size < 1e-4 && size > 0:
		text = strconv.FormatFloat(f, 'e', -1, 64)
	case f == math.Trunc(f):
		text = strconv.FormatFloat(f, 'f', -1, 64) + ".0"
	default:
		text = strconv.FormatFloat(f, 'f', -1, 64)
	}
	return value{kind: kindNumber, text: text}
}

func (v *value) add(item value) { v.members = append(v.members, member{value: item}) }

// lookup returns an object's member, or null and false.
func (v value) lookup(key string) (value, bool) {
	for _, m := range v.members {
		if m.key == key {
			return m.value, true
		}
	}
	return value{}, false
}

func (v value) equal(w value) bool {
	return v.kind == w.kind && v.text == w.text &&
		slices.EqualFunc(v.members, w.members, func(a, b member) bool {
			return a.key == b.key && a.equal(b.value)
		})
}

func (v value) isFinite() bool {
	return v.kind == kindNumber && v.text != "NaN" && !strings.HasSuffix(v.text, "Infinity")
}

// readable returns a string as valid UTF-8, and anything else as JSON.
func (v value) readable() string {
	if v.kind == kindString {
		return validUTF8(v.text)
	}
	return string(compact.encode(v))
}

// readableList treats null as an empty list and any other non-list as a list of one.
func (v value) readableList() []string {
	if v.kind != kindList && v.kind != kindNull {
		return []string{v.readable()}
	}
	texts := make([]string, len(v.members))
	for i, m := range v.members {
		texts[i] = m.readable()
	}
	return texts
}

func validUTF8(s string) string { return strings.ToValidUTF8(s, string(utf8.RuneError)) }

// appendCodePoint is utf8.AppendRune for WTF-8.
func appendCodePoint(b []byte, r rune) []byte {
	if r < 0xd800 || r > 0xdfff {
		return utf8.AppendRune(b, r)
	}
	return append(b, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
}

// firstCodePoint is utf8.DecodeRuneInString for WTF-8.
func firstCodePoint(s string) (r rune, size int) {
	if len(s) >= 3 && s[0] == 0xed && s[1]&0xe0 == 0xa0 && s[2]&0xc0 == 0x80 {
		return 0xd000 | rune(s[1]&0x3f)<<6 | rune(s[2]&0x3f), 3
	}
	return utf8.DecodeRuneInString(s)
}
