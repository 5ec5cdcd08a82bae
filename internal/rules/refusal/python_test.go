package refusal_test

import (
	"bytes"
	_ "embed"
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// awkward is the Python library's export_full of entries with lone surrogates,
// odd types and odd timestamps.
//
//go:embed testdata/awkward.json
var awkward []byte

func pythonExport(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../../../shared/data/python-ledger/" + name)
	if errors.Is(err, fs.ErrNotExist) && os.Getenv("CI") == "" {
		t.Skipf("the public data is not beside the checkout: %v", err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// fataler is a test or a property.
type fataler interface {
	Helper()
	Fatal(...any)
}

func read(t fataler, data []byte) refusal.Export {
	t.Helper()
	x, err := refusal.ReadExport(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func load(t fataler, data []byte) refusal.Ledger {
	t.Helper()
	l, err := read(t, data).Ledger()
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// stored passes a ledger through strict JSON, as streams and stores do.
func stored(t fataler, l refusal.Ledger) (back refusal.Ledger) {
	t.Helper()
	data, err := json.Marshal(l)
	if err == nil {
		err = json.Unmarshal(data, &back)
	}
	if err != nil {
		t.Fatal(err)
	}
	return back
}

func TestHashVector(t *testing.T) {
	c := refusal.Content{Situation: "a < b é", Options: []string{"x", "y"}, Refused: "x", Reason: "r"}
	e := refusal.NewEntry(c, time.Unix(1700000000, 0), "0123456789abcdef", refusal.Genesis)
	if want := "d81a3adfee45f1f0f7ca6b7147710f31a079c022a26baf98ea20b399c36d5c28"; e.Hash != want {
		t.Errorf("got %s, want %s", e.Hash, want)
	}
}

func TestPythonExportsRoundTrip(t *testing.T) {
	check := func(t *testing.T, want []byte) {
		if diff := cmp.Diff(string(want), string(stored(t, load(t, want)).ExportFull())); diff != "" {
			t.Error(diff)
		}
	}
	t.Run("awkward", func(t *testing.T) { check(t, awkward) })
	t.Run("sample", func(t *testing.T) { check(t, pythonExport(t, "full.json")) })
}

func TestPublicExportExtendsPythons(t *testing.T) {
	python := pythonExport(t, "public.json")
	ours := load(t, pythonExport(t, "full.json")).ExportPublic()
	if !bytes.HasPrefix(ours, bytes.TrimSuffix(python, []byte("\n}"))) {
		t.Errorf("ours does not start as Python's does:\n%s", ours)
	}
	x := read(t, python)
	wantFault(t, x.Verify(), refusal.Withheld, 2)
	x.Records[3].Entry.Reason = "another"
	wantFault(t, x.Verify(), refusal.Changed, 3)
	x = read(t, python)
	x.Records[0], x.Records[1] = x.Records[1], x.Records[0]
	wantFault(t, x.Verify(), refusal.BrokenLink, 0)
}

func TestOddEntriesAreReadable(t *testing.T) {
	records := load(t, awkward).Records
	if got := records[2].Entry.Options[:2]; !cmp.Equal(got, []string{"1", "2.0"}) {
		t.Errorf("options: %q", got)
	}
	if got := records[3].Entry.Tags; !cmp.Equal(got, []string{"one-tag"}) {
		t.Errorf("tags: %q", got)
	}
	var years []int
	for _, r := range records {
		years = append(years, r.Entry.Time().Year())
	}
	if want := []int{9999, 2023, 1970, 1, 1970, 1969, 9999}; !cmp.Equal(years, want) {
		t.Errorf("years: %v, want %v", years, want)
	}
	e := records[0].Entry
	e.Situation += "!"
	if e.ComputeHash() == e.Hash {
		t.Error("a change to a stand-in did not reach the hash")
	}
}

func TestOtherSpellingsHashAlike(t *testing.T) {
	respelt := strings.NewReplacer(
		"1e+16", "10.0E15", "-1.5,", "-15e-1,", `"tags": [],`, "", `\ud83d\ude42`, "🙂",
		`"situation": "plain"`, `"situation": "overridden", "situation": "\u0070lain"`,
	).Replace(string(awkward))
	if got := load(t, []byte(respelt)).ExportFull(); !bytes.Equal(got, awkward) {
		t.Error(cmp.Diff(string(awkward), string(got)))
	}
}
