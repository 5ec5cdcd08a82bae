package format_test

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

var key = must(format.ParseKey(strings.Repeat("5e", 32)))

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sample() []refusal.Record {
	c := refusal.Content{Situation: "a < b > c", Options: []string{"x", "y"}, Refused: "x", Reason: "r"}
	return []refusal.Record{{Entry: refusal.NewEntry(c, time.Unix(1700000000, 0), "0123456789abcdef", refusal.Genesis), Holdout: true}}
}

func read(t *testing.T, memories ...string) format.Document {
	t.Helper()
	var parts []format.Part
	for _, m := range memories {
		if n := utf8.RuneCountInString(m); n > format.MaxMemory || strings.ContainsAny(m, "<>\x00") || m != strings.TrimSpace(m) {
			t.Errorf("a server would not keep this memory of %d characters", n)
		}
		parts = append(parts, must(key.Open(m)))
	}
	return must(format.Assemble(parts))
}

// What version 1 stored must stay readable.
func TestVersionOne(t *testing.T) {
	const (
		segment = `KEEPWORD/1 segment f2d4598a eda1ff38e1083ed7 0-1 00000001ce559d97 1/1
LJ3UvyrW1bXM/1UZXUYRh5A615tQUO8k8PVeQzFBYmu6v2OBquV39KPqVLR5+3qGjQpwGJZ7wiw5/CHmhLFjW9kB1C1q1Jl1QDqTKbKOBJJVxgsLmXWo6Q0MhJO0rTVj3T2uqzPUr7IG1ef1dWGCJTLt69P5kdKN+jbK3aC/jLFsbQaTXclxln7NlFcuKebKiRfebjyiIe6UxCmwSabJWLE/VOA1MvYXUKShIfdLN70Oq8LIcvXd1yy09ECK+eVyXoS4GsiSCaPK93jeJIPGhG4KHY/+3qa99VVot+Myl+9iIlBEXeDC+YvDOWxU9by2OOCwc7wQ0YMy3O32L2X5a/N0kKF6bqmeU4g=`
		summary = `KEEPWORD/1 summary f2d4598a eda1ff38e1083ed7 0-1 00000002666e1cf2 1/1
{"agent":"welder","trust":{"as_of":"2026-03-01T12:00:00Z","overall":{"score":0.6,"for":1.4,"against":0.6}},"refusals":{"total":1,"holdouts":1,"derived":0},"open_commitments":[{"channel":"shop","id":"job-1"}],"head":{"entries":1,"hash":"69b71af3b5997f6a1f3223d650693d68f932963f2308f9132fce8e487fc2d223"},"origin":"first","written":"2026-03-01T12:00:00Z"}
mac 1c9dc28890fad5aca0ad5d803476fab3aa5d8cb02072afad208170c5da16affa`
		label = "kw1:1:b4a354f838855811e00fc8da8ce1:28a6a1ce52f7e3ba"
	)
	want := sample()
	if got := must(read(t, segment).Records()); len(got) != 1 || !got[0].Entry.Equal(want[0].Entry) || !got[0].Holdout {
		t.Errorf("segment: %+v", got)
	}
	if note := read(t, summary).Note; note.Head != format.HeadOf(want) || note.Trust.Overall.For != 1.4 {
		t.Errorf("summary: %+v", note)
	}
	if got, ok := key.ParseLabel(label); !ok || got != key.Label(map[string]format.Head{"welder": format.HeadOf(want)}) {
		t.Errorf("label: %+v", got)
	}
}

func TestEveryCharacterIsAuthenticated(t *testing.T) {
	segment := must(key.Pack("a", 0, sample(), 1))[0]
	summary := must(key.Summarize(format.Note{Agent: "a"}, 1))
	for _, memory := range append(key.Memories(segment), key.Memories(summary)...) {
		for i := range len(memory) {
			damaged := []byte(memory)
			damaged[i] ^= 1
			if _, err := key.Open(string(damaged)); err == nil {
				t.Errorf("accepted with byte %d changed: %s", i, damaged)
			}
			if _, err := key.Open(memory[:i]); err == nil {
				t.Errorf("accepted when cut to %d bytes", i)
			}
		}
	}
}

func TestLargeSummaryKeepsAllTrust(t *testing.T) {
	note := format.Note{Agent: "Refusal_Ledger", Head: format.Head{Entries: 999_999_999_999}}
	note.Trust.Capabilities = map[string]format.Weights{}
	for i := range 300 {
		note.Trust.Capabilities[fmt.Sprint("<焊接>  ", i)] = format.Weights{For: 1 / float64(i+3)}
		note.Open = append(note.Open, format.Commitment{Channel: "shop", CorrelationID: fmt.Sprint(i)})
	}
	memories := key.Memories(must(key.Summarize(note, math.MaxUint64)))
	got := read(t, memories...).Note
	if !reflect.DeepEqual(got.Trust, note.Trust) || got.Agent != note.Agent || got.Unlisted == 0 || len(got.Open)+got.Unlisted != 300 {
		t.Errorf("%q: %d capabilities, %d open and %d more", got.Agent, len(got.Trust.Capabilities), len(got.Open), got.Unlisted)
	}
	if strings.Contains(memories[0], note.Agent) {
		t.Error("the Python bridge's search would find this memory")
	}
}

func TestOutranksIsAStrictOrder(t *testing.T) {
	var names []format.Name
	for n := range 32 {
		names = append(names, format.Name{First: n % 4, End: n%4 + n/4%4, ID: format.ID(n / 16)})
	}
	for _, a := range names {
		for _, b := range names {
			for _, c := range names {
				if a.Outranks(b) && (b.Outranks(a) || b.Outranks(c) && !a.Outranks(c)) {
					t.Fatalf("%+v, %+v, %+v", a, b, c)
				}
			}
		}
	}
}

func FuzzParsers(f *testing.F) {
	bridge, _ := format.EncodeBridge(refusal.Ledger{Agent: "a", Records: sample()})
	f.Add(bridge)
	f.Add(key.Memories(must(key.Pack("a", 0, sample(), 1))[0])[0])
	f.Add(key.FormatLabel(key.Label(nil)))
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := key.Open(text); err == nil && p.Owner != key.Owner("a") {
			t.Errorf("opened a forgery: %+v", p)
		}
		if l, ok := key.ParseLabel(text); ok && l != key.Label(nil) {
			t.Errorf("parsed a forgery: %+v", l)
		}
		if l, err := format.DecodeBridge(text); err == nil && l.Verify() != nil {
			t.Error("read a broken chain")
		}
	})
}
