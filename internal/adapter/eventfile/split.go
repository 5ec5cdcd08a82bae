// Package eventfile finds the events in text as people save it: JSON Lines, an
// array, or indented objects one after another.
//
// It finds only where each event starts and ends. A broken one is passed on as
// it is, for the decoder to name the fault, and the rest are still found.
package eventfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/keepword/keepword/events"
)

// An Item is one event's text, or what stood in its place.
type Item struct {
	Line int
	// Text is cut off one byte past the size limit.
	Text []byte
}

// A Splitter reads items from UTF-8 text, in memory that does not grow with it.
type Splitter struct {
	// Limit is the most bytes in an item. It starts as the size of the largest event.
	Limit int

	in      io.Reader
	buffer  []byte
	unread  []byte // The part of buffer that lies ahead.
	err     error  // What ended the input.
	line    int
	column  int
	inArray bool
	arrays  int
	text    []byte
}

// NewSplitter returns a splitter that reads r.
func NewSplitter(r io.Reader) *Splitter {
	return &Splitter{Limit: events.MaxSize, in: r, buffer: make([]byte, 64<<10), line: 1}
}

// Line returns the line that has been reached.
func (s *Splitter) Line() int { return s.line }

// Arrays returns how many outermost arrays have begun.
func (s *Splitter) Arrays() int { return s.arrays }

// Next returns the next item, or [io.EOF] after the last.
func (s *Splitter) Next() (Item, error) {
	for {
		s.skip(" \t\r\n,")
		c, ok := s.peek()
		switch {
		case !ok && errors.Is(s.err, io.EOF) && s.inArray:
			// Every item so far was whole, but some may be missing.
			s.inArray = false
			return Item{s.line, []byte("{")}, nil
		case !ok:
			return Item{}, s.err
		case s.skipMark():
		case c == ']' && s.inArray:
			s.inArray = false
			s.advance()
		case c == '[' && !s.inArray && s.opensArray():
			s.inArray = true
			s.arrays++
			s.advance()
		default:
			return s.item(c), nil
		}
	}
}

// peekLine returns the next line that is not blank, if that is at hand and
// looks like one object.
func (s *Splitter) peekLine() (Item, bool) {
	s.skip(" \t\r\n,")
	line, _, whole := bytes.Cut(s.unread, []byte("\n"))
	if line = bytes.TrimSuffix(line, []byte("\r")); !whole || len(line) < 2 || line[0] != '{' || line[len(line)-1] != '}' {
		return Item{}, false
	}
	return Item{s.line, bytes.Clone(line)}, true
}

// skipLine moves past what peekLine returned.
func (s *Splitter) skipLine(item Item) {
	s.unread, s.column = s.unread[len(item.Text):], s.column+len(item.Text)
}

func (s *Splitter) item(first byte) Item {
	line := s.line
	s.text = s.text[:0]
	if first == '{' || s.inArray {
		whole := s.value()
		if _, more := s.peek(); !more && !whole {
			s.inArray = false // This item already tells of the cut.
		}
		if !whole || s.inArray || !s.hasTrailer() {
			return Item{line, bytes.Clone(s.text)}
		}
	}
	for c, ok := s.peek(); ok && c != '\n'; c, ok = s.peek() {
		s.take(c)
	}
	return Item{line, bytes.Clone(s.text)}
}

// hasTrailer reports whether an object's line goes on with something that is
// not another object.
func (s *Splitter) hasTrailer() bool {
	s.skip(" \t\r,")
	c, ok := s.peek()
	return ok && c != '\n' && c != '{' && !s.skipMark()
}

// A scan is how far into a JSON value the splitter is.
type scan struct {
	depth             int
	arrays            uint64 // Bit 0 says whether the innermost container is an array.
	inString, escaped bool
	last              byte // The last byte that was not space.
	indent            int  // The column that the value began in.
	indented          bool // Its first line held only the opening brace.
}

// value takes one JSON value, and reports whether it came to an end of its own.
func (s *Splitter) value() (whole bool) {
	v := scan{indent: s.column}
	for first := s.line; ; {
		c, ok := s.peek()
		switch {
		case !ok:
			return false
		case c == '\n':
			if s.line == first {
				v.indented = len(bytes.TrimSpace(s.text)) == 1
			}
			if v.depth == 0 || v.inString && !v.indented {
				return false
			}
			v.inString, v.escaped = false, false
			s.take(c)
			if s.startsAnother(v) {
				return false
			}
			continue
		case v.depth == 0 && !v.inString && len(s.text) > 0 && (c == ',' || c == ']'):
			return true // An element of the array that is not an object.
		}
		s.take(c)
		if v.step(c) {
			return true
		}
	}
}

// step reports whether c closes the value.
func (v *scan) step(c byte) (closed bool) {
	switch {
	case v.escaped:
		v.escaped = false
	case v.inString:
		v.escaped, v.inString = c == '\\', c != '"'
	case c == '"':
		v.inString = true
	case c == '{':
		v.depth, v.arrays = v.depth+1, v.arrays<<1
	case c == '[':
		v.depth, v.arrays = v.depth+1, v.arrays<<1|1
	case c == '}' || c == ']':
		v.depth, v.arrays = v.depth-1, v.arrays>>1
		closed = v.depth <= 0
	}
	if c > ' ' {
		v.last = c
	}
	return closed
}

// startsAnother reports whether the line ahead begins a new item, so that the
// unfinished one is broken. It takes the line's indentation.
func (s *Splitter) startsAnother(v scan) bool {
	c, ok := s.peek()
	for ; ok && (c == ' ' || c == '\t' || c == '\r'); c, ok = s.peek() {
		s.take(c)
	}
	switch {
	case !ok || c == '\n':
		return false
	case s.column > v.indent:
		return c == '{' && !v.indented && !v.wantsValue()
	case !v.indented:
		return c != '"' && c != '}' && c != ']'
	case c != '{':
		return false
	}
	// With no indentation, a nested object looks just like a new one.
	ahead := s.ahead(2)
	alone := len(ahead) == 2 && (ahead[1] == '\n' || ahead[1] == '\r')
	return !alone || !v.wantsValue()
}

func (v scan) wantsValue() bool { return v.last == ':' || v.arrays&1 == 1 }

var arrayStart = regexp.MustCompile(`^\[\s*($|[\]{]|\[\s*[\]{]|(null|true|false|[-\d.]+|"[^"\n]*")\s*,)`)

// opensArray tells an array of events from a line such as "[INFO] started".
func (s *Splitter) opensArray() bool { return arrayStart.Match(s.ahead(1 << 10)) }

// skipMark skips a byte order mark, as left by joining files.
func (s *Splitter) skipMark() bool {
	const mark = "\uFEFF"
	ahead := s.ahead(len(mark))
	if string(ahead) == mark {
		s.unread = s.unread[len(mark):]
	}
	return string(ahead) == mark
}

func (s *Splitter) skip(set string) {
	for c, ok := s.peek(); ok && strings.IndexByte(set, c) >= 0; c, ok = s.peek() {
		s.advance()
	}
}

func (s *Splitter) peek() (byte, bool) {
	if len(s.unread) == 0 && len(s.ahead(1)) == 0 {
		return 0, false
	}
	return s.unread[0], true
}

// ahead returns the next n bytes, or as many as there are.
func (s *Splitter) ahead(n int) []byte {
	for len(s.unread) < n && s.err == nil {
		var read int
		kept := copy(s.buffer, s.unread)
		read, s.err = s.in.Read(s.buffer[kept:])
		s.unread = s.buffer[:kept+read]
	}
	return s.unread[:min(n, len(s.unread))]
}

func (s *Splitter) take(c byte) {
	if len(s.text) <= s.Limit {
		s.text = append(s.text, c)
	}
	s.advance()
}

// advance moves past the byte that was peeked.
func (s *Splitter) advance() {
	s.column++
	if s.unread[0] == '\n' {
		s.line, s.column = s.line+1, 0
	}
	s.unread = s.unread[1:]
}
