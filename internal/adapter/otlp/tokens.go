package otlp

import (
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// tokens reads JSON whose shape its caller knows. After the first error it reads
// nothing more, and gives zero values.
type tokens struct {
	in     *jsontext.Decoder
	budget *budget
	err    error
}

// A budget keeps the decoder from holding more than a span's worth.
type budget struct {
	r     io.Reader
	spent int
}

func (b *budget) Read(p []byte) (int, error) {
	if b.spent > MaxSpan {
		return 0, errSpanSize
	}
	n, err := b.r.Read(p[:min(len(p), 64<<10)])
	b.spent += n
	return n, err
}

func newTokens(r io.Reader) *tokens {
	b := &budget{r: r}
	return &tokens{in: jsontext.NewDecoder(b, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)), budget: b}
}

func (t *tokens) fail(err error) {
	if t.err != nil || err == nil {
		return
	}
	// The decoder's own words may quote a credential.
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, errSpanSize):
		t.err = errSpanSize
	case errors.Is(err, io.ErrUnexpectedEOF):
		t.err = errors.New("the JSON is cut short")
	case isSyntax:
		t.err = fmt.Errorf("it is not valid JSON, %d bytes in", syntax.ByteOffset)
	default:
		t.err = err
	}
}

func (t *tokens) next() (token jsontext.Token) {
	if t.err == nil {
		var err error
		token, err = t.in.ReadToken()
		t.fail(err)
	}
	return token
}

func (t *tokens) skip() {
	if t.err == nil {
		t.fail(t.in.SkipValue())
	}
}

// enter reports whether the next value opens with that bracket. Null is as good as absent.
func (t *tokens) enter(bracket jsontext.Kind, what string) bool {
	kind := t.next().Kind()
	if kind != bracket && kind != 'n' {
		t.fail(fmt.Errorf("%.100s must be %s", t.in.StackPointer(), what))
	}
	return kind == bracket
}

// object calls read for each member, which must take its value.
func (t *tokens) object(read func(key string)) {
	if t.enter('{', "an object") {
		for t.err == nil && t.in.PeekKind() != '}' {
			read(t.text())
		}
		t.next()
	}
}

func (t *tokens) array(read func()) {
	if t.enter('[', "an array") {
		for t.err == nil && t.in.PeekKind() != ']' {
			read()
		}
		t.next()
	}
}

// within reads the array under one key of an object.
func (t *tokens) within(key string, read func()) {
	t.object(func(name string) {
		if name == key {
			t.array(read)
		} else {
			t.skip()
		}
	})
}

// text reads a string, a number or a boolean.
func (t *tokens) text() string {
	switch token := t.next(); token.Kind() {
	case '{', '[':
		t.fail(fmt.Errorf("%.100s must be text or a number", t.in.StackPointer()))
	case '"', '0', 't', 'f':
		return token.String()
	}
	return ""
}

// number also reads what a program that has only floats made of an integer.
func (t *tokens) number() int64 {
	text := t.text()
	if n, err := strconv.ParseInt(text, 10, 64); err == nil || text == "" {
		return n
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil || !(f >= 0 && f < 1<<63) {
		t.fail(fmt.Errorf("%.100s must be a number", t.in.StackPointer()))
	}
	return int64(f)
}
