package otlp

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/text/textfile"
)

// A File reads saved spans. A fault in one record costs only the rest of that record.
type File struct {
	Take   func(Span) error
	Reject func(line int, reason string) // The line is 0 in a binary file.
	Other  func()                        // Hears of a record with no spans, such as one of logs.
}

// A fatal error is the reader's or Take's, and not a fault of the record in hand.
type fatal struct{ error }

func (f File) take(s Span) error {
	if err := f.Take(s); err != nil {
		return fatal{err}
	}
	return nil
}

// settle tells of a record's fault, and returns an error that ends the reading.
func (f File) settle(line int, err error) error {
	if end, ok := errors.AsType[fatal](err); ok {
		return end.error
	}
	if err != nil {
		f.Reject(line, err.Error())
	}
	return nil
}

// ReadText reads JSON: requests one after another or in an array, or Tempo's or Jaeger's exports.
func (f File) ReadText(r io.Reader) error {
	in := &records{in: bufio.NewReaderSize(r, 64<<10)}
	for in.next() {
		err := jsonReader{newTokens(in), f.take, f.Other}.all()
		if err := f.settle(in.line, err); err != nil {
			return err
		}
	}
	if in.hasEnded() {
		return nil
	}
	return in.err
}

// recordStart matches a line that begins a record, whatever came before.
var recordStart = regexp.MustCompile(`^\x{FEFF}?\{\s*"(resource_?([sS]pans|[lL]ogs|[mM]etrics)|batches|data)"`)

// records reads one record of a text at a time, and counts its lines.
type records struct {
	in      *bufio.Reader
	line    int
	rest    []byte // What is unread of the last piece.
	inLine  bool   // That piece did not end its line.
	begun   bool   // Something of this record has been read.
	inArray bool   // The record is an array, whose elements may look like records.
	err     error
}

// next passes over the rest of a record, and reports whether there is another.
func (r *records) next() bool {
	if r.line > 0 {
		_, _ = io.Copy(io.Discard, r) // An error is kept.
	}
	r.begun = false
	return r.err == nil
}

func (r *records) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if r.hasEnded() {
			return 0, r.err
		}
		if r.err != nil {
			return 0, fatal{r.err}
		}
		if r.begun && !r.inLine && !r.inArray && r.atRecord() {
			return 0, io.EOF
		}
		r.fill()
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// hasEnded also holds for compressed data that was cut short.
func (r *records) hasEnded() bool {
	return errors.Is(r.err, io.EOF) || errors.Is(r.err, io.ErrUnexpectedEOF)
}

func (r *records) atRecord() bool {
	ahead, _ := r.in.Peek(32) // A failure comes again.
	return len(ahead) > 0 && ahead[0] > ' ' && recordStart.Match(ahead)
}

// fill reads up to the end of a line at most.
func (r *records) fill() {
	r.rest, r.err = r.in.ReadSlice('\n')
	if !r.inLine && len(r.rest) > 0 {
		r.line++
		r.rest = bytes.TrimPrefix(r.rest, []byte("\uFEFF"))
	}
	r.inLine = errors.Is(r.err, bufio.ErrBufferFull)
	if r.inLine {
		r.err = nil
	}
	if start := bytes.TrimSpace(r.rest); !r.begun && len(start) > 0 {
		r.begun, r.inArray = true, start[0] == '[' && (len(start) == 1 || start[1] <= ' ' || start[1] == '{')
	}
}

// The first byte of a request in protobuf. No length of the Collector's starts with it.
const resourceSpansTag = 0x0a

// ReadBinary reads requests in protobuf one after another, or the Collector's records,
// each of which follows its length and may be compressed.
func (f File) ReadBinary(r io.Reader) error {
	in := bufio.NewReader(r)
	for n := 1; ; n++ {
		record, framed, err := nextBinary(in)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return f.settle(0, fmt.Errorf("record %d is cut short", n))
		case err != nil:
			return err
		case framed:
			err = f.readFramed(record)
		default:
			err = readResourceSpans(record, f.take)
		}
		if errors.Is(err, errRequestSize) {
			return err
		}
		if err != nil {
			if err := f.settle(0, fmt.Errorf("record %d: %w", n, err)); err != nil {
				return err
			}
		}
	}
}

func nextBinary(in *bufio.Reader) (record []byte, framed bool, _ error) {
	first, err := in.ReadByte()
	if err != nil {
		return nil, false, err
	}
	var size uint64
	if framed = first != resourceSpansTag; framed {
		length := [4]byte{first}
		_, err = io.ReadFull(in, length[1:])
		size = uint64(binary.BigEndian.Uint32(length[:]))
	} else {
		size, err = binary.ReadUvarint(in)
	}
	if err == nil && size > MaxRequest {
		return nil, framed, fmt.Errorf("%w, or it is not spans in protobuf", errRequestSize)
	}
	if err == nil {
		record, err = io.ReadAll(io.LimitReader(in, int64(size)))
	}
	if errors.Is(err, io.EOF) || err == nil && uint64(len(record)) < size {
		err = io.ErrUnexpectedEOF
	}
	return record, framed, err
}

func (f File) readFramed(record []byte) error {
	plain, err := textfile.Unpack(bytes.NewReader(record))
	if err != nil {
		return err
	}
	request, err := io.ReadAll(io.LimitReader(plain, MaxRequest+1))
	switch {
	case len(request) > MaxRequest:
		return errRequestSize
	case err == nil && jsontext.Value(request).Kind() == '{' && request[0] != resourceSpansTag:
		return jsonReader{newTokens(bytes.NewReader(request)), f.take, f.Other}.all()
	}
	return cmp.Or(err, ReadProto(request, f.take))
}

// binaryStart matches the tags and lengths of a request's first resource, which is its first field.
var binaryStart = regexp.MustCompile(`(?s)^\n.{1,4}[\n\x12]`)

// IsBinary reports whether a file that starts so is one for [File.ReadBinary].
func IsBinary(start []byte) bool {
	found := errors.New("found")
	f := File{Reject: func(int, string) {}, Other: func() {}, Take: func(s Span) error {
		if s.Trace == "" {
			return nil
		}
		return found
	}}
	if len(start) > 0 && start[0] > resourceSpansTag {
		return false
	}
	if errors.Is(f.ReadBinary(bytes.NewReader(start)), found) {
		return true
	}
	// The first record may be longer than the start.
	if len(start) > 4 && start[0] != resourceSpansTag {
		if plain, err := textfile.Unpack(bytes.NewReader(start[4:])); err == nil {
			start, _ = io.ReadAll(io.LimitReader(plain, 4<<10))
		}
		if bytes.HasPrefix(start, []byte(`{"resourceSpans"`)) {
			return true
		}
	}
	return binaryStart.Match(start) && bytes.Contains(start, []byte("\n\x0cservice.name"))
}
