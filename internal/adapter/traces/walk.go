package traces

import (
	"bytes"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A walker picks a few values out of a JSON text, at a fraction of what unmarshalling
// it costs. Each method reads the next value, takes null for an empty one, and
// reports false if it is of another kind or has a fault.
type walker struct {
	whole  string
	buffer bytes.Buffer
	in     jsontext.Decoder
}

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var walkers = sync.Pool{New: func() any { return new(walker) }}

// maxKeptWalkerBytes keeps one long text from staying in the pool.
const maxKeptWalkerBytes = 64 << 10

// walk gives read a walker of a text. It reports whether read succeeded, and left nothing over.
func walk(text string, read func(*walker) bool) bool {
	w := walkers.Get().(*walker)
	w.whole = text
	w.buffer.Reset()
	w.buffer.WriteString(text)
	w.in.Reset(&w.buffer, lenient)
	ok := read(w) && len(bytes.TrimLeft(w.in.UnreadBuffer(), " \t\r\n")) == 0
	if len(text) <= maxKeptWalkerBytes {
		walkers.Put(w)
	}
	return ok
}

// within calls next for as long as the array or object has more.
func (w *walker) within(opening, closing jsontext.Kind, next func() bool) bool {
	token, err := w.in.ReadToken()
	if kind := token.Kind(); err != nil || kind != opening {
		return kind == 'n'
	}
	for w.in.PeekKind() != closing {
		if !next() {
			return false
		}
	}
	_, err = w.in.ReadToken()
	return err == nil
}

func (w *walker) elements(read func() bool) bool { return w.within('[', ']', read) }

// members calls read with each name, for it to read the value.
func (w *walker) members(read func(name string) bool) bool {
	return w.within('{', '}', func() bool {
		var name string
		return w.text(&name) && read(name)
	})
}

func (w *walker) skip() bool { return w.raw(new(string)) }

// raw reads a value of any kind as it is written.
func (w *walker) raw(to *string) bool {
	value, err := w.in.ReadValue()
	if err == nil {
		end := int(w.in.InputOffset())
		*to = w.whole[end-len(value) : end]
	}
	return err == nil
}

func (w *walker) text(to *string) bool {
	var value string
	if !w.raw(&value) || value[0] != '"' && value[0] != 'n' {
		return false
	}
	*to = stringIn(value)
	return true
}

func (w *walker) flag(to *bool) bool {
	var value string
	if !w.raw(&value) {
		return false
	}
	*to = value == "true"
	return *to || value == "false" || value == "null"
}

// stringIn returns the text of a valid JSON value, or "" if it is no string.
func stringIn(value string) string {
	switch {
	case !strings.HasPrefix(value, `"`):
		return ""
	case !strings.Contains(value, `\`) && utf8.ValidString(value):
		return value[1 : len(value)-1]
	}
	plain, _ := jsontext.AppendUnquote(nil, value) // It replaces what is not UTF-8.
	return string(plain)
}
