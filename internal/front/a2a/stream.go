package a2a

import "bytes"

// An eventStream splits what is written to it into server-sent events. One that is
// longer than maxBodyBytes is given as nil, and one that never ends is not given.
type eventStream struct {
	each func(data []byte)

	line, data []byte
	inLine     bool // The line has begun, though none of it may have been kept.
	afterCR    bool
	tooLong    bool
}

func (s *eventStream) Write(text []byte) (int, error) {
	for rest := text; len(rest) > 0; {
		if s.afterCR {
			rest = bytes.TrimPrefix(rest, []byte("\n"))
		}
		end := bytes.IndexAny(rest, "\r\n")
		s.afterCR = end >= 0 && rest[end] == '\r'
		if end < 0 {
			s.add(rest)
			break
		}
		s.add(rest[:end])
		s.endLine()
		rest = rest[end+1:]
	}
	return len(text), nil
}

func (s *eventStream) add(text []byte) {
	s.inLine = s.inLine || len(text) > 0
	s.tooLong = s.tooLong || len(s.data)+len(s.line)+len(text) > maxBodyBytes
	if !s.tooLong {
		s.line = append(s.line, text...)
	}
}

func (s *eventStream) endLine() {
	switch data, isData := bytes.CutPrefix(bytes.TrimPrefix(s.line, []byte("\uFEFF")), []byte("data:")); {
	case !s.inLine:
		if s.tooLong {
			s.each(nil)
		} else if data := bytes.TrimSpace(s.data); len(data) > 0 {
			s.each(data)
		}
		s.data, s.tooLong = nil, false
	case isData:
		s.data = append(append(s.data, bytes.TrimPrefix(data, []byte(" "))...), '\n')
	}
	s.line, s.inLine = nil, false
}
