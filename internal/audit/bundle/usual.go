package bundle

import (
	"bytes"
	"slices"
	"strconv"
)

// readUsualStart is a short way to what [readHeading] makes of the text before
// [afterChannel]. It knows only what keepword writes for plain names, and
// reports false for anything else.
func readUsualStart(text []byte) (h heading, ok bool) {
	if slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c > '~' || c == '\\' }) {
		return h, false
	}
	s := scanner{rest: text}
	if !s.skip(`{"specversion":"1.0"`) {
		return h, false
	}
	s.text(`,"id":"`)
	s.text(`,"source":"`)
	h.Type = string(s.text(`,"type":"`))
	s.text(`,"time":"`)
	s.text(`,"subject":"`)
	h.CorrelationID = string(s.text(`,"correlationid":"`))
	s.text(`,"causestream":"`)
	if s.skip(`,"causeseq":"`) {
		h.Cause = s.number('"')
	}
	s.text(`,"rules":"`)
	s.skip(`,"format":1`)
	s.text(`,"traceparent":"`)
	if !s.skip(`,"data":{`) {
		return h, false
	}
	if s.skip(`"id":`) {
		s.number(',')
	}
	ok = s.skip(`"channel":"`) && bytes.IndexByte(s.rest, '"') < 0
	h.Data.Channel = string(s.rest)
	return h, ok
}

// A scanner reads JSON that has no escapes. After a fault it has no text left.
type scanner struct{ rest []byte }

// skip moves past a text if that comes next.
func (s *scanner) skip(text string) bool {
	found := len(s.rest) >= len(text) && string(s.rest[:len(text)]) == text
	if found {
		s.rest = s.rest[len(text):]
	}
	return found
}

// text returns the string after an opening, if that comes next.
func (s *scanner) text(opening string) (value []byte) {
	if s.skip(opening) {
		value, s.rest, _ = bytes.Cut(s.rest, []byte{'"'})
	}
	return value
}

// number returns the number above 0 that comes next, and moves past the byte that ends it.
func (s *scanner) number(end byte) uint64 {
	digits, rest, _ := bytes.Cut(s.rest, []byte{end})
	n, err := strconv.ParseUint(string(digits), 10, 64)
	if err != nil || digits[0] == '0' {
		rest = nil
	}
	s.rest = rest
	return n
}
