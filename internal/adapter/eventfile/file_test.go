package eventfile_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
)

func event(id string) string {
	return `{"specversion":"1.0","id":"` + id + `","source":"é","type":"done","correlationid":"j",` +
		`"data":{"content":"}{ \" ] \\","artefacts":[{"name":"x"},{"name":"y"}]}}`
}

func indented(text, indent string) string {
	v := jsontext.Value(text)
	if err := v.Indent(jsontext.WithIndent(indent)); err != nil {
		panic(err)
	}
	return string(v)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

// read returns each message's id, and "!LINE" for each rejection.
func read(t *testing.T, texts ...string) string {
	t.Helper()
	var files []*eventfile.File
	for _, text := range texts {
		f, err := eventfile.Open("f", iotest.HalfReader(strings.NewReader(text)), events.NewestRules)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, f)
	}
	var got []string
	for e, err := range eventfile.Merge(files...) {
		switch {
		case err != nil:
			t.Fatal(err)
		case e.Invalid != nil:
			got = append(got, fmt.Sprint("!", e.Line))
		default:
			got = append(got, e.Message.ID)
		}
	}
	return strings.Join(got, " ")
}

var a, b, c = event("a"), event("b"), event("c")

func TestFormsOfAFile(t *testing.T) {
	lines, array := a+"\n"+b+"\n"+c+"\n", "["+a+","+b+","+c+"]"
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(lines, "\n", "\r\n"))
		return text
	}
	for name, text := range map[string]string{
		"lines":               lines,
		"no last newline":     strings.TrimSpace(lines),
		"blank lines, CRLF":   "\r\n" + strings.ReplaceAll(lines, "\n", "\r\n \r\n"),
		"byte order marks":    "\uFEFF" + a + "\n" + b + "\n\uFEFF" + c,
		"no separator":        a + b + c,
		"array":               array,
		"indented array":      indented(array, "  "),
		"array, no indenting": indented(array, ""),
		"two arrays":          "[" + a + "]\n[]\n[" + b + ",\n" + c + "]\n",
		"indented objects":    indented(a, "\t") + "\n" + indented(b, "  ") + "\n" + indented(c, ""),
		"UTF-16":              utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16, big end":     utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16, no mark":     utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"gzip":                gzipped(lines),
		"gzip of UTF-16":      gzipped(utf16(unicode.LittleEndian, unicode.UseBOM)),
	} {
		if got := read(t, text); got != "a b c" {
			t.Errorf("%s gives %q", name, got)
		}
	}
}

func TestALineCutAnywhereCostsOnlyItself(t *testing.T) {
	for cut := 1; cut < len(b); cut++ {
		if got := read(t, a+"\n"+b[:cut]+"\n"+c+"\n"+b[:cut]); got != "a !2 c !4" {
			t.Errorf("cut after %q: %s", b[:cut], got)
		}
	}
}

func TestBrokenItems(t *testing.T) {
	huge := `{"data":"` + strings.Repeat("x", 4*events.MaxSize) + `"}`
	packed := gzipped(a + "\n" + b + "\n")
	for _, test := range []struct{ text, want string }{
		{a + "\n[INFO] started\nhello\n" + c, "a !2 !3 c"},
		{a + "\n" + b + "}\n" + c, "a !2 c"},
		{a + "\n{\"id\":1\nhello\n" + c, "a !2 !3 c"},
		{a + "\n" + huge + "\n" + c, "a !2 c"},
		{a + "\n" + strings.Repeat(`{"a":`, 100000) + "\n" + c, "a !2 c"},
		{"[" + a + ", 5, \"x,y\", " + c + "]", "a !1 !1 c"},
		{"[" + a + ",\n" + b + ",\n", "a b !3"},
		{"[" + a + ",\n" + b[:20], "a !2"},
		{indented(a, " ")[:40] + "\n" + indented(c, " "), "!1 c"},
		{strings.Replace(indented(a, " "), `"done"`, `"done`, 1) + "\n" + indented(c, " "), "!1 c"},
		{"[null,\n" + a + ",\n" + b + "]", "!1 a b"},
		{a + "\n{\"id\":1,\n " + b + "\n " + c, "a !2 b c"},
		{packed[:len(packed)-4], "a b !3"},
	} {
		if got := read(t, test.text); got != test.want {
			t.Errorf("%.300q gives %q, want %q", test.text, got, test.want)
		}
	}
}

func TestFilesMergeByTimeAndKeepTheirOrder(t *testing.T) {
	at := func(id string, second int) string {
		return strings.Replace(event(id), "{", fmt.Sprintf(`{"time":"2026-03-02T09:00:%02dZ",`, second), 1) + "\n"
	}
	if got := read(t, at("a", 1)+at("d", 5)+event("e")+"\n"+at("f", 2), at("b", 1)+at("c", 3)+at("g", 9)); got != "a b c d e f g" {
		t.Errorf("got %q", got)
	}
}

func FuzzSplitter(f *testing.F) {
	f.Add([]byte("[" + a + ",\n" + indented(b, " ")))
	f.Fuzz(func(t *testing.T, text []byte) {
		items := eventfile.NewSplitter(bytes.NewReader(text))
		for n := 0; ; n++ {
			if _, err := items.Next(); err != nil {
				return
			}
			if n > len(text) {
				t.Fatal("it finds more items than there are bytes")
			}
		}
	})
}
