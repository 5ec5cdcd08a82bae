package web

import (
	"bytes"
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/views"
)

// How many bytes of each of a message's texts are shown.
const (
	whole = math.MaxInt
	brief = 4000
)

// A quotation is what is shown of a message. It never has a token or a refusal.
type quotation struct {
	Text, Data string
	Tool       *toolCall
	Expects    []judge.Expectation
	Artefacts  []events.Artefact
	Verdict    events.Opinion
	Redacted   bool
	Cut        bool
}

type toolCall struct {
	Name              string
	OK                bool
	Arguments, Result string
}

func quote(m events.Received, limit int) quotation {
	q := quotation{Expects: judge.Expectations(m.Expect), Artefacts: m.Artefacts, Verdict: m.Verdict, Redacted: m.Redacted, Cut: m.Cut}
	show := func(text string) string {
		text = strings.TrimSpace(text)
		q.Cut = q.Cut || len(text) > limit
		return views.Shorten(text, limit)
	}
	q.Text, q.Data = show(m.Content), show(readable(views.OtherData(m.Message)))
	if call := m.Tool; call != nil {
		q.Tool = &toolCall{call.Name, call.OK, show(readable(jsontext.Value(call.Arguments))), show(readable(jsontext.Value(call.Result)))}
	}
	return q
}

// readable returns a JSON string's text, and indents any other value that is too long for a line.
func readable(value jsontext.Value) string {
	const line, maxNested = 100, 200 // Indents grow with the square of the depth.
	if text, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(text)
	}
	if len(value) > line && bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= maxNested {
		value = value.Clone()
		_ = value.Indent(jsontext.WithIndent("  ")) // If it fails, the value stays as it is.
	}
	return string(value)
}
