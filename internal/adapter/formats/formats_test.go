package formats_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/formats"
	"github.com/keepword/keepword/internal/adapter/otlp/otlptest"
	"github.com/keepword/keepword/internal/testenv"
)

// convert returns a line for each message, rejection and note of a file.
func convert(tb testing.TB, file string) (said string, _ error) {
	set, err := formats.Open(tb.Context(), []string{"-"}, formats.Options{
		Rules: events.NewestRules, Stdin: strings.NewReader(file), Progress: io.Discard,
		Note: func(format string, args ...any) { said += fmt.Sprintf(format+"\n", args...) },
	})
	if err != nil {
		return said, err
	}
	defer set.Close()
	for e, err := range set.Entries() {
		if err != nil {
			return said, err
		}
		said += fmt.Sprintln(e.Message.ID, e.Message.Sender, e.Message.Word, e.Message.Content, e.Invalid)
	}
	return said, nil
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func refund(tb testing.TB) string {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "frameworks", "refund.jsonl"))
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	clean := refund(t)
	want, err := convert(t, clean)
	if err != nil || !strings.Contains(want, "refunds DONE Your refund is on its way.") {
		t.Fatal(want, err)
	}
	indented, _ := jsontext.AppendFormat(nil, clean, jsontext.WithIndent("  "), jsontext.ReorderRawObjects(true))
	wide, _ := unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(clean)
	for name, file := range map[string]string{
		"marked": "\uFEFF" + clean, "indented": "\n" + strings.ReplaceAll(string(indented), "\n", "\r\n"), "UTF-16": wide, "gzipped": gzipped(clean), "twice": clean + clean,
	} {
		if got, err := convert(t, file); got != want || err != nil {
			t.Errorf("%s gives %s%v", name, got, err)
		}
	}
	if got, err := convert(t, gzipped(clean + clean + strings.Repeat(" ", 1<<20))[:1800]); err != nil || !strings.Contains(got, "cut short") {
		t.Errorf("a gzipped file that is cut short gives %s%v", got, err)
	}
}

func TestTracesAreInOrderOfTime(t *testing.T) {
	got, err := convert(t, otlptest.JSON(otlptest.Agent(1, 1, 0, "late").During(20, 30), otlptest.Agent(2, 1, 0, "early").During(10, 40)))
	if late, early := strings.Index(got, "late DONE"), strings.Index(got, "early DONE"); err != nil || late < 0 || early < late {
		t.Error(got, err)
	}
}

func TestABombIsRefused(t *testing.T) {
	// Gzip files may be joined.
	bomb := gzipped(`{"resourceSpans": [], "padding": "`) + strings.Repeat(gzipped(strings.Repeat("x", 1<<20)), 1000)
	if _, err := convert(t, bomb); err == nil || !strings.Contains(err.Error(), "unpacks to over 250 times") {
		t.Errorf("got %v", err)
	}
}

func FuzzConvert(f *testing.F) {
	f.Add(refund(f))
	f.Add(otlptest.JSON(otlptest.Agent(1, 1, 0, "a").With("gen_ai.output.messages", `[{"role":"assistant","parts":[{"type":"text","content":"x"}]}]`),
		otlptest.Tool(1, 2, 1, "transfer_to_b").With("output.value", `{"password":"x"}`), otlptest.Agent(1, 3, 1, "b").Failed()))
	f.Fuzz(func(t *testing.T, file string) {
		first, err := convert(t, file)
		if err != nil && strings.Contains(err.Error(), "make a ") {
			t.Fatalf("an adapter made a message that is not valid: %v", err)
		}
		if again, _ := convert(t, file); again != first {
			t.Errorf("it gives %s and then %s", first, again)
		}
	})
}

func BenchmarkConvert(b *testing.B) {
	var file strings.Builder
	for trace, one := 1, refund(b); trace <= 1000; trace++ {
		file.WriteString(strings.ReplaceAll(one, `"traceId":"1f8b`, fmt.Sprintf(`"traceId":"%04x`, trace)))
	}
	b.SetBytes(int64(file.Len()))
	for b.Loop() {
		set, err := formats.Open(b.Context(), []string{"-"}, formats.Options{Rules: events.NewestRules, Stdin: strings.NewReader(file.String()), Progress: io.Discard})
		if err != nil {
			b.Fatal(err)
		}
		for _, err := range set.Entries() {
			if err != nil {
				b.Fatal(err)
			}
		}
		set.Close()
	}
}
