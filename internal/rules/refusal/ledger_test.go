package refusal_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// anyLedger draws at least two records. rapid prints the seed of a failure.
func anyLedger(t *rapid.T) refusal.Ledger {
	l := refusal.Ledger{Agent: rapid.String().Draw(t, "agent")}
	for i := range rapid.IntRange(2, 6).Draw(t, "entries") {
		c := refusal.Content{
			Situation: fmt.Sprintf("situation-%d-", i) + rapid.String().Draw(t, "situation"),
			Options:   rapid.SliceOfN(rapid.String(), 0, 3).Draw(t, "options"),
			Reason:    string(rapid.SliceOf(rapid.Byte()).Draw(t, "reason")),
		}
		derived := rapid.Bool().Draw(t, "derived")
		if derived {
			c.Tags = []string{refusal.DerivedTag}
		}
		at := time.UnixMicro(rapid.Int64Range(0, 4e15).Draw(t, "time"))
		e := refusal.NewEntry(c, at, fmt.Sprintf("%.8x", sha256.Sum256([]byte{byte(i)})), l.Head())
		if !e.Time().Equal(at) {
			t.Fatalf("Time() = %v, want %v", e.Time(), at)
		}
		l.Records = append(l.Records, refusal.Record{Entry: e, Holdout: rapid.Bool().Draw(t, "holdout"), Derived: derived})
	}
	return l
}

func wantFault(t fataler, err error, fault refusal.Fault, index int) {
	t.Helper()
	if got, ok := errors.AsType[*refusal.ChainError](err); !ok || got.Fault != fault || got.Index != index {
		t.Fatal(fmt.Sprintf("got %v, want %s at index %d", err, fault, index))
	}
}

func TestFullExportKeepsEverything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyLedger(t)
		if diff := cmp.Diff(l, stored(t, load(t, l.ExportFull()))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestPublicExportVerifiesAndWithholds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyLedger(t)
		data := l.ExportPublic()
		x := read(t, data)
		if err := x.Verify(); err != nil || x.Format != refusal.Public {
			t.Fatalf("%s export: %v", x.Format, err)
		}
		for i, r := range l.Records {
			for _, text := range []string{r.Entry.ID, fmt.Sprintf("situation-%d-", i)} {
				if bytes.Contains(data, []byte(text)) == r.Withheld() {
					t.Fatalf("entry %d, withheld %v: wrong about %q", i, r.Withheld(), text)
				}
			}
		}
		if _, err := x.Ledger(); (err != nil) != slices.ContainsFunc(l.Records, refusal.Record.Withheld) {
			t.Fatalf("import with %d links: %v", len(x.Links), err)
		}
		if len(x.Links) > 0 {
			x.Links[0].PrevHash = "elsewhere"
			wantFault(t, x.Verify(), refusal.BrokenLink, x.Links[0].Index)
		}
	})
}

func TestDamageIsNamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := anyLedger(t)
		i := rapid.IntRange(0, len(l.Records)-2).Draw(t, "index")
		damaged := func(change func(*refusal.Entry)) error {
			records := slices.Clone(l.Records)
			change(&records[i].Entry)
			return refusal.Ledger{Records: records}.Verify()
		}
		wantFault(t, damaged(func(e *refusal.Entry) { e.Refused += "x" }), refusal.Changed, i)
		wantFault(t, damaged(func(e *refusal.Entry) { e.Tags = []string{"x"} }), refusal.Changed, i)
		wantFault(t, damaged(func(e *refusal.Entry) { e.PrevHash += "x" }), refusal.BrokenLink, i)
		wantFault(t, damaged(func(e *refusal.Entry) { e.ID += "x"; e.Hash = e.ComputeHash() }), refusal.BrokenLink, i+1)
		l.Records = slices.Delete(l.Records, i, i+1)
		wantFault(t, read(t, l.ExportFull()).Verify(), refusal.BrokenLink, i)
	})
}

func TestCompare(t *testing.T) {
	chain := func(hashes string) (l refusal.Ledger) {
		for _, h := range hashes {
			l.Records = append(l.Records, refusal.Record{Entry: refusal.Entry{Hash: string(h)}})
		}
		return l
	}
	for _, c := range []struct {
		a, b   string
		want   refusal.Relation
		shared int
	}{
		{"", "", refusal.Equal, 0}, {"ab", "ab", refusal.Equal, 2},
		{"", "a", refusal.Behind, 0}, {"abc", "ab", refusal.Ahead, 2}, {"ab", "axy", refusal.Forked, 1},
	} {
		if got, shared := refusal.Compare(chain(c.a), chain(c.b)); got != c.want || shared != c.shared {
			t.Errorf("Compare(%q, %q) = %s, %d", c.a, c.b, got, shared)
		}
	}
}

func TestGuessable(t *testing.T) {
	for id, want := range map[string]bool{"850b282c421d4e33": false, "0000000000000012": true, "entry-7": true} {
		r := refusal.Record{Entry: refusal.Entry{ID: id}, Holdout: true}
		if r.Guessable() != want {
			t.Errorf("%q: want %v", id, want)
		}
	}
}

func TestValidate(t *testing.T) {
	valid := refusal.Content{Situation: "s", Options: []string{"a", "a", "b"}, Refused: "b", Reason: "r"}
	if err := valid.Validate(); err != nil {
		t.Error(err)
	}
	for name, spoil := range map[string]func(*refusal.Content){
		"blank situation": func(c *refusal.Content) { c.Situation = " " },
		"blank reason":    func(c *refusal.Content) { c.Reason = "\n" },
		"no options":      func(c *refusal.Content) { c.Options = nil },
		"equal options":   func(c *refusal.Content) { c.Options = []string{"b", "b"} },
		"not an option":   func(c *refusal.Content) { c.Refused = "c" },
	} {
		c := valid
		spoil(&c)
		if c.Validate() == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}
