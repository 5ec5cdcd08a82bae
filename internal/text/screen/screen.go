// Package screen writes for people. Whatever passes through it reaches a
// terminal as text, and never as a control sequence.
package screen

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// unsafe reports whether a terminal might obey r, or reorder text for it.
func unsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == '\u2028' || r == '\u2029'
}

// Safe returns s on one line, with each control character spelt as in Go.
func Safe(s string) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var safe strings.Builder
	for _, r := range s {
		if unsafe(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// JSON writes v as indented JSON and a newline.
func JSON(w io.Writer, v any) error {
	return JSONLine(w, v, jsontext.WithIndent("  "), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
}

// JSONLine writes v as JSON and a newline.
func JSONLine(w io.Writer, v any, options ...json.Options) error {
	err := json.MarshalWrite(EscapeJSON(w), v, options...)
	if err == nil {
		_, err = io.WriteString(w, "\n")
	}
	return err
}

// EscapeJSON returns a writer of JSON text that also escapes the control
// characters which JSON allows raw. A write must not end within a character.
func EscapeJSON(w io.Writer) io.Writer { return jsonEscaper{w} }

type jsonEscaper struct{ w io.Writer }

func (e jsonEscaper) Write(p []byte) (int, error) {
	leftRaw := func(r rune) bool { return r >= 0x7f && unsafe(r) }
	out := p
	if bytes.ContainsFunc(p, leftRaw) {
		out = nil
		for _, r := range string(p) {
			if leftRaw(r) {
				out = fmt.Appendf(out, `\u%04x`, r)
			} else {
				out = append(out, string(r)...)
			}
		}
	}
	_, err := e.w.Write(out)
	return len(p), err
}

// A Printer writes lines and tables. It keeps the first failure to write.
type Printer struct {
	w    io.Writer
	bold bool
	err  error
}

// New returns a printer, which uses bold type only on a terminal.
func New(w io.Writer) *Printer {
	return &Printer{w: w, bold: IsTerminal(w) && os.Getenv("NO_COLOR") == ""}
}

// Err returns the first failure to write.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(line string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.w, strings.TrimRight(line, " ")+"\n")
	}
}

// Line prints one line.
func (p *Printer) Line(format string, args ...any) { p.write(Safe(fmt.Sprintf(format, args...))) }

// Heading prints a blank line and a heading.
func (p *Printer) Heading(format string, args ...any) {
	text := Safe(fmt.Sprintf(format, args...))
	if p.bold {
		text = "\x1b[1m" + text + "\x1b[0m"
	}
	p.write("\n" + text)
}

// Table prints rows in columns, each row after indent.
func (p *Printer) Table(indent string, rows [][]string) {
	const widest = 40 // One long name does not push every row apart.
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(uniseg.StringWidth(Safe(cell)), widest))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		line.WriteString(indent)
		for i, cell := range row {
			cell = Safe(cell)
			line.WriteString(cell + strings.Repeat(" ", 2+max(widths[i]-uniseg.StringWidth(cell), 0)))
		}
		p.write(line.String())
	}
}

// Count returns "1 message" or "2 messages".
func Count[N int | uint64](n N, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ry"):
		noun = strings.TrimSuffix(noun, "y") + "ies"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Tabulate prints a table with a row for each item, under the header if there is one.
func Tabulate[V any](p *Printer, indent string, header []string, items []V, row func(V) []string) {
	rows := slices.DeleteFunc([][]string{header}, func(cells []string) bool { return cells == nil })
	for _, item := range items {
		rows = append(rows, row(item))
	}
	p.Table(indent, rows)
}
