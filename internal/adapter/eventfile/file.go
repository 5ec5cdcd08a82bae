package eventfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/text/textfile"
)

// A File is a named source of events.
type File struct {
	Name  string
	rules events.Rules
	items *Splitter
	ended bool
	// converted, in place of items, returns the next event that an adapter made.
	converted func() ([]byte, error)
}

// An Entry is a file's next message, or why there is none in that place.
type Entry struct {
	Item
	File    string
	Message events.Message
	Invalid *events.InvalidError
	// Converted says that it is from a file in another format. If it is valid it has
	// no File or Line, and if not it has no Text.
	Converted bool
}

// Open reads r, which may be gzipped or UTF-16, as the file of that name. Its
// events are decoded under those rules.
func Open(name string, r io.Reader, rules events.Rules) (*File, error) {
	plain, err := textfile.Decode(r)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return &File{Name: name, rules: rules, items: NewSplitter(plain)}, nil
}

// Converted returns a file of the valid events that next returns, up to [io.EOF].
func Converted(rules events.Rules, next func() ([]byte, error)) *File {
	return &File{rules: rules, converted: next}
}

// Next returns the next entry, or [io.EOF] after the last.
func (f *File) Next() (Entry, error) {
	if f.converted != nil {
		text, err := f.converted()
		if err != nil {
			return Entry{}, err
		}
		m, err := f.rules.Decode(nil, text)
		return Entry{Item: Item{Text: text}, Message: m, Converted: true}, err
	}
	// Most files have an event to a line, and then the decoder can vouch for where it ends.
	if item, ok := f.items.peekLine(); ok {
		if m, err := f.rules.Decode(nil, item.Text); err == nil {
			f.items.skipLine(item)
			return Entry{Item: item, File: f.Name, Message: m}, nil
		}
	}
	item, err := f.items.Next()
	switch {
	case errors.Is(err, io.EOF) || f.ended:
		return Entry{}, io.EOF
	case errors.Is(err, io.ErrUnexpectedEOF):
		// Compressed data was cut short. What came before the cut still counts.
		f.ended, item = true, Item{f.items.Line(), []byte("{")}
	case err != nil:
		return Entry{}, fmt.Errorf("read %s at line %d: %w", f.Name, f.items.Line(), err)
	}
	e := Entry{Item: item, File: f.Name}
	e.Message, err = f.rules.Decode(nil, item.Text)
	if err != nil && f.rules >= events.Rules2 {
		if r, ok := readRecord(item.Text); ok {
			err = r.unwrap(&e, f.rules)
		}
	}
	if errors.As(err, &e.Invalid) && errors.Is(f.items.err, io.ErrUnexpectedEOF) && len(f.items.unread) == 0 {
		f.ended = true // This entry already tells of the cut.
	}
	return e, nil
}
