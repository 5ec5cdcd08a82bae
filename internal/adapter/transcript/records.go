// Package transcript reads what agents keep of their own conversations: lists of chat
// messages, and the sessions of Claude Code and Codex.
package transcript

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/adapter/observed"
)

const (
	// maxRecord bounds one line of a transcript, and one run of chat messages.
	maxRecord = 64 << 20
	// maxKinds bounds the kinds of record that a note names.
	maxKinds = 8
)

var errTooLarge = fmt.Errorf("is over %d MiB", maxRecord>>20)

// lenient reads JSON as programs write it: a cut text may end in half a character.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A reading is the work on the files of one format. Once it has an error, it does nothing more.
type reading struct {
	observed.Reading
	err     error
	emitted int
	passed  map[string]int // The records that make no message, by kind.
}

func newReading(r observed.Reading) *reading { return &reading{Reading: r, passed: map[string]int{}} }

func (r *reading) emit(m events.Message) {
	if r.err == nil {
		r.emitted++
		r.err = r.Emit(m)
	}
}

// A record is one JSON value of a file.
type record struct {
	eventfile.Item
	array int // Which of the file's outermost arrays was the last to begin.
}

// each passes a file's records to take, and rejects those that it cannot read.
func (r *reading) each(f observed.File, take func(record) error) {
	text, err := f.Open()
	if err != nil {
		r.err = err
		return
	}
	defer text.Close()
	items := eventfile.NewSplitter(text)
	items.Limit = maxRecord
	for r.err == nil {
		item, err := items.Next()
		switch {
		case errors.Is(err, io.EOF):
			return
		case errors.Is(err, io.ErrUnexpectedEOF):
			r.Reject(f.Path, items.Line(), "is where the file was cut short")
			return
		case err != nil:
			r.err = fmt.Errorf("read %s at line %d: %w", f.Path, items.Line(), err)
		case len(item.Text) > maxRecord:
			r.Reject(f.Path, item.Line, errTooLarge.Error())
		default:
			if err := take(record{item, items.Arrays()}); err != nil {
				r.Reject(f.Path, item.Line, reason(err))
			}
		}
	}
}

// reason says what is wrong with a record, and quotes none of it.
func reason(err error) string {
	if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("is not valid JSON at byte %d", bad.ByteOffset)
	}
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Sprintf("has a value of an unexpected type at %.80q", string(bad.JSONPointer)+"/")
	}
	return err.Error()
}

// pass counts a record that makes no message.
func (r *reading) pass(kind string) {
	kind = fmt.Sprintf("%.40s", observed.Name(kind))
	if _, known := r.passed[kind]; !known && len(r.passed) >= 100 {
		kind = "others"
	}
	r.passed[kind]++
}

// noteIfSilent runs read, and says so if that made no message of a file.
func (r *reading) noteIfSilent(f observed.File, read func()) {
	before := r.emitted
	if read(); r.emitted == before && r.err == nil {
		r.Note("%s has no request to an agent in it", f.Path)
	}
}

// finish says what was passed over.
func (r *reading) finish(program string) error {
	kinds, total := slices.Sorted(maps.Keys(r.passed)), 0
	slices.SortStableFunc(kinds, func(a, b string) int { return r.passed[b] - r.passed[a] })
	for _, n := range r.passed {
		total += n
	}
	if len(kinds) > maxKinds {
		kinds = append(kinds[:maxKinds], "and others")
	}
	if total > 0 && r.err == nil {
		r.Note("passed over %d of the %s records, which are no request, answer or tool call: %s", total, program, strings.Join(kinds, ", "))
	}
	return r.err
}

// A stamp is a time, or zero if it is not one.
type stamp struct{ time.Time }

func (s *stamp) UnmarshalJSON(value []byte) error {
	s.Time, _ = events.ParseTime(strings.Trim(string(value), `"`))
	return nil
}

// A loose is a string's text, or the JSON of any other value.
type loose string

func (l *loose) UnmarshalJSON(value []byte) error {
	switch jsontext.Value(value).Kind() {
	case 'n':
		return nil
	case '0':
		*l = loose(strings.TrimSuffix(string(value), ".0")) // Python writes a whole number so once it has been a float.
		return nil
	case '"':
		return json.Unmarshal(value, (*string)(l), lenient)
	}
	compact, err := jsontext.AppendFormat(nil, value, lenient)
	*l = loose(compact)
	return err
}
