package observed

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/internal/text/mask"
)

const (
	// MaxText is the most bytes that are kept of one text. A longer one ends in CutMark.
	MaxText = 4 << 10
	// CutMark stands for the rest of a text.
	CutMark = " [cut]"

	// overlap is how far past the cut a credential is looked for, so that none is cut in two.
	overlap = 512
	// maxDepth is how deep a tool's value may be nested and still be kept as JSON.
	maxDepth = 32
)

// Text returns what is kept of a text: nothing, or its start, masked.
func (o Options) Text(text string) string {
	if o.NoContent || text == "" {
		return ""
	}
	beyond := len(text) > MaxText+overlap
	text = start(text, MaxText+overlap)
	if !o.NoMask {
		text = mask.Text(text)
	}
	switch keep := MaxText - len(CutMark); {
	case beyond:
		return start(text, min(keep, max(0, len(text)-overlap))) + CutMark
	case len(text) > MaxText:
		return start(text, keep) + CutMark
	}
	return text
}

// Answer is [Options.Text], followed by each expected text that only the whole answer has.
func (o Options) Answer(answer string) string {
	kept := o.Text(answer)
	for _, e := range o.Expect {
		if strings.Contains(answer, e.Contains) && !strings.Contains(kept, e.Contains) {
			kept = strings.TrimSpace(kept + " " + e.Contains)
		}
	}
	return kept
}

// Value returns what is kept of a tool's arguments or result, as JSON, or nil. What
// is no JSON, or is too long or deep, becomes a string.
func (o Options) Value(text string) []byte {
	if o.NoContent || text == "" {
		return nil
	}
	if len(text) <= MaxText {
		if value, ok := o.maskJSON(text); ok {
			return value
		}
	}
	quoted, _ := jsontext.AppendQuote(nil, o.Text(text)) // The text is UTF-8.
	return quoted
}

// A coder reads one value and writes it masked. It costs more to make than to use.
type coder struct {
	text, masked bytes.Buffer
	in           jsontext.Decoder
	out          jsontext.Encoder
}

var coders = sync.Pool{New: func() any { return new(coder) }}

// maskJSON masks each string of one JSON value, and the whole of what a key calls secret.
func (o Options) maskJSON(text string) ([]byte, bool) {
	if !strings.Contains(text, `\`) && strings.Count(text, "{")+strings.Count(text, "[") <= maxDepth && (o.NoMask || !mask.MayHide(text)) {
		// With no escapes each string is a part of the text, so none has anything to hide.
		value, err := jsontext.AppendFormat(make([]byte, 0, len(text)), text)
		return value, err == nil
	}
	c := coders.Get().(*coder)
	defer coders.Put(c)
	c.text.Reset()
	c.masked.Reset()
	c.text.WriteString(text)
	if !jsontext.Value(c.text.Bytes()).IsValid() {
		return nil, false
	}
	in, out := &c.in, &c.out
	in.Reset(&c.text)
	out.Reset(&c.masked)
	levels, key, mayName := append(make([]level, 0, 8), level{}), "", mask.MayNameSecret(text)
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.Clone(bytes.TrimSpace(c.masked.Bytes())), true
		}
		within, count := in.StackIndex(in.StackDepth())
		kind, secret := token.Kind(), levels[len(levels)-1].hides(key)
		isKey := kind == '"' && within == '{' && count%2 == 1
		if key = ""; isKey {
			key = token.String()
		}
		switch {
		case o.NoMask:
		case kind == '{' || kind == '[':
			levels = append(levels, level{secret: secret, namesSecret: kind == '{' && mayName && namesSecret(text[in.InputOffset()-1:])})
		case kind == '}' || kind == ']':
			levels = levels[:len(levels)-1]
		case secret && !isKey && (kind == '"' || kind == '0'):
			token = jsontext.String(mask.Mask)
		case kind == '"':
			token = jsontext.String(mask.Text(token.String()))
		}
		if err != nil || in.StackDepth() > maxDepth || out.WriteToken(token) != nil {
			return nil, false
		}
	}
}

// A level is an object or array that is being masked.
type level struct {
	secret      bool // It is under a key that calls it secret.
	namesSecret bool // It is a name and a value, as a header or a variable may be, and the name is a secret's.
}

// hides reports whether the value under a key is secret. In an array, the key is empty.
func (l level) hides(key string) bool {
	return l.secret && key != "kind" && key != "type" || key != "" && mask.IsSecretKey(key) || l.namesSecret && (strings.EqualFold(key, "value") || strings.EqualFold(key, "values"))
}

// namesSecret reports whether text starts with an object such as {"name": "Authorization"}.
func namesSecret(text string) bool {
	var pair struct{ Name, Key jsontext.Value }
	_ = json.UnmarshalDecode(jsontext.NewDecoder(strings.NewReader(text)), &pair, json.MatchCaseInsensitiveNames(true)) // What was read counts.
	return mask.IsSecretKey(strings.Trim(string(pair.Name), `"`)) || mask.IsSecretKey(strings.Trim(string(pair.Key), `"`))
}

// start returns at most so many bytes of a text, as UTF-8.
func start(text string, bytes int) string {
	text = text[:min(len(text), bytes)]
	if utf8.ValidString(text) { // This is many times quicker than mending nothing.
		return text
	}
	return strings.ToValidUTF8(text, "")
}
