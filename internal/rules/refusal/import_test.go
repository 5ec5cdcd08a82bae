package refusal_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/text/textfile"
)

func gzipped(data []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write(data) // A buffer takes everything.
	w.Close()
	return b.Bytes()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	text := strings.NewReplacer("\n", "\r\n", `\ud83d\ude42`, "🙂").Replace(string(awkward)) + "\r\n"
	files := map[string][]byte{"CRLF": []byte(text), "BOM": []byte("\ufeff" + text)}
	for name, order := range map[string]unicode.Endianness{"LE": unicode.LittleEndian, "BE": unicode.BigEndian} {
		files["UTF-16"+name], _ = unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(text))
		files["UTF-16"+name+" BOM"], _ = unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes([]byte(text))
	}
	for name, data := range files {
		t.Run(name, func(t *testing.T) {
			if !bytes.Equal(load(t, data).ExportFull(), awkward) || !bytes.Equal(load(t, gzipped(data)).ExportFull(), awkward) {
				t.Error("the ledger differs")
			}
		})
	}
}

func TestBadFilesAreRefusedWithoutQuoting(t *testing.T) {
	const head = `{"agent_id":"a","entries":`
	for text, saying := range map[string]string{
		``:                                       "ends too soon",
		head + `[{"situation":"secret`:           "ends too soon",
		head + "[\n secret]}":                    "line 2, column 2",
		head + `["secret\x"]}`:                   "bad escape",
		head + "[\"secret\xe9\"]}":               "not UTF-8",
		head + `[1,]}`:                           "expected a JSON value",
		head + `[]} secret`:                      "more follows",
		head + `["secret"]}`:                     "entry 1: not a JSON object",
		head + `[{"situation":"secret"}]}`:       `entry 1: no "options"`,
		head + `[],"holdout_ids":"secret"}`:      "not a list",
		head + `[],"withheld":[],"version":2}`:   "unknown version",
		head + `[],"withheld":[{}],"version":1}`: "link 1 needs",
		`["secret"]`:                             "expected an object",
		strings.Repeat("[", 2000):                "nested too deeply",
		string(gzipped(awkward)[:40]):            "unexpected EOF",
		strings.Replace(string(awkward), `"reason"`, `"secret":1,"reason"`, 1): "none of an entry's nine",
	} {
		_, err := refusal.ReadExport(strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), saying) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.60q: got %v, want %q", text, err, saying)
		}
	}
}

// endless yields whatever is in the buffer, for ever.
type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestSizeLimit(t *testing.T) {
	if _, err := refusal.ReadExport(io.MultiReader(strings.NewReader("{ "), endless{})); !errors.Is(err, textfile.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

// FuzzReadExport checks that whatever is read survives storage and export.
func FuzzReadExport(f *testing.F) {
	f.Add(awkward)
	f.Add(load(f, awkward).ExportPublic())
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := refusal.ReadExport(bytes.NewReader(data))
		if err != nil {
			return
		}
		_ = x.Verify() // Either outcome is fine; a panic is not.
		back := read(t, stored(t, refusal.Ledger{Agent: x.Agent, Records: x.Records}).ExportFull())
		for i, r := range x.Records {
			if got := back.Records[i]; !got.Entry.Equal(r.Entry) || got.Holdout != r.Holdout {
				t.Errorf("entry %d came back as %+v, want %+v", i, got, r)
			}
		}
	})
}
