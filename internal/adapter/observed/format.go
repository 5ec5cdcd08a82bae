package observed

import (
	"bytes"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
)

// A Format is a kind of file that agents leave behind.
type Format struct {
	Name string // As --format takes it.
	// Binary formats see a file's bytes. The others see UTF-8, however it was saved.
	Binary bool
	// Matches reports whether a file is in this format.
	Matches func(Sample) bool
	// Read reads all the files that are. It returns the first error of the Reading's
	// functions, or one that stops it from going on.
	Read func(Reading) error
	// Unread, in place of Read, says what the file is and what to do instead.
	Unread string
}

// A Reading is the files of one format, and where what they say goes.
type Reading struct {
	Options Options
	Outcome string // The field that holds a run's own label, if the user named one.
	Files   []File
	// Emit takes a message. All are later put in order of time, but one never goes
	// ahead of the one before it unless it has another channel or is a request with no parent.
	Emit func(events.Message) error
	// Reject tells of a part of a file that could not be read. The line may be 0.
	Reject func(path string, line int, reason string)
	// Note tells the user of what was passed over, such as a file with no agent in it.
	Note func(format string, args ...any)
}

// A File is one to read.
type File struct {
	Path string
	// Open unpacks it too. Call it once, and close one file before opening the next.
	Open func() (io.ReadCloser, error)
}

// A Sample is the start of a file.
type Sample struct {
	Path  string
	Start []byte
	keys  map[string]bool
}

// NewSample notes the keys of whatever JSON is in start.
func NewSample(path string, start []byte) Sample {
	s := Sample{path, start, map[string]bool{}}
	for rest := start; len(rest) > 0; {
		in := jsontext.NewDecoder(bytes.NewBuffer(rest), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for s.noteKeys(in, "", 0) == nil {
			continue
		}
		_, rest, _ = bytes.Cut(rest[in.InputOffset():], []byte("\n"))
	}
	return s
}

// Has reports whether the sample has all those keys. "data.spans" is the key spans in
// an object under the key data, with any arrays around either. They go four deep.
func (s Sample) Has(keys ...string) bool {
	for _, key := range keys {
		if !s.keys[key] {
			return false
		}
	}
	return true
}

func (s Sample) noteKeys(in *jsontext.Decoder, prefix string, depth int) error {
	kind := in.PeekKind()
	if depth == 4 || kind != '{' && kind != '[' || in.StackDepth() > maxDepth {
		return in.SkipValue()
	}
	_, err := in.ReadToken()
	for err == nil && in.PeekKind() != '}' && in.PeekKind() != ']' {
		if kind == '[' {
			err = s.noteKeys(in, prefix, depth)
			continue
		}
		var name jsontext.Token
		if name, err = in.ReadToken(); err == nil {
			key := prefix + start(name.String(), 64)
			s.keys[key] = true
			err = s.noteKeys(in, key+".", depth+1)
		}
	}
	if err == nil {
		_, err = in.ReadToken()
	}
	return err
}
