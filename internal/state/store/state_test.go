package store_test

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/memstore"
	"github.com/keepword/keepword/internal/state/store"
	"github.com/keepword/keepword/internal/testenv"
)

// A triplet is the same state over nothing, over memory and over Badger.
type triplet struct {
	name   string // New for each run, which shares the store with the others.
	db     *store.DB
	bare   *state.Tx
	memory memstore.Tx
	saved  *store.Tx
	later  *store.Tx // Detached from saved, and yet to be committed.
}

func (w *triplet) each(do func(*state.Tx)) {
	do(w.bare)
	do(w.memory.Tx)
	do(w.saved.Tx)
}

// settle commits what was detached.
func (w *triplet) settle(t *rapid.T) {
	if w.later == nil {
		return
	}
	defer w.later.Close()
	if err := w.later.Commit(); err != nil {
		t.Fatal(err)
	}
	w.later = nil
	w.saved.Refresh()
}

func (w *triplet) detach(t *rapid.T) {
	w.settle(t)
	var err error
	if w.later, err = w.saved.Detach(); err != nil {
		t.Fatal(err)
	}
}

func (w *triplet) commit(t *rapid.T) {
	w.settle(t)
	if err := errors.Join(w.saved.Commit(), w.memory.Commit()); err != nil {
		t.Fatal(err)
	}
	if rapid.Bool().Draw(t, "reopen") {
		w.saved.Close()
		w.saved = w.db.Begin()
	}
}

// holds runs some actions on a triplet, with commits at random places.
func holds(t *testing.T, actions func(*triplet) map[string]func(*rapid.T)) {
	db, run := open(t, t.TempDir()), uint64(0)
	testenv.Property(t, func(t *rapid.T) {
		run++
		w := &triplet{state.Num(run), db, state.New(nil), memstore.New(), db.Begin(), nil}
		defer func() { w.settle(t); w.saved.Close() }()
		all := actions(w)
		all["commit"], all["detach"], all["settle"] = w.commit, w.detach, w.settle
		t.Repeat(all)
	})
}

func TestATableIsASortedMap(t *testing.T) {
	keys := rapid.StringOfN(rapid.SampledFrom([]rune("ab\x00é")), 0, 3, -1)
	// Two of the long value overfill the cache.
	values := rapid.SampledFrom([]string{"", "1", "2", "3", "4", "5", "6", strings.Repeat("x", 256<<10)})
	holds(t, func(w *triplet) map[string]func(*rapid.T) {
		table, model, used := state.Named[string](w.name), map[string]string{}, map[string]bool{}
		return map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				key, v, put := keys.Draw(t, "key"), values.Draw(t, "value"), table.Put
				if !used[key] && rapid.Bool().Draw(t, "insert") {
					put = table.Insert
				}
				model[key], used[key] = v, true
				w.each(func(tx *state.Tx) { put(tx, key, v) })
			},
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				delete(model, key)
				w.each(func(tx *state.Tx) { table.Delete(tx, key) })
			},
			"": func(t *rapid.T) {
				r := state.Range{Prefix: keys.Draw(t, "prefix"), After: keys.Draw(t, "after"), Reverse: rapid.Bool().Draw(t, "reverse")}
				want := inRange(model, r)
				w.each(func(tx *state.Tx) {
					var got []string
					for key, v := range table.Scan(tx, r) {
						got = append(got, r.Prefix+key)
						if v != model[r.Prefix+key] {
							t.Fatalf("%q scans as %.9q", key, v)
						}
					}
					v, ok := table.Get(tx, r.Prefix)
					if peeked := table.Peek(tx, r.Prefix); (peeked != nil) != ok || ok && *peeked != v {
						t.Fatalf("peek %v; get %.9q %t", peeked, v, ok)
					}
					if wantV, wantOK := model[r.Prefix]; !slices.Equal(got, want) || v != wantV || ok != wantOK {
						t.Fatalf("scan %q, want %q; get %.9q %t", got, want, v, ok)
					}
				})
			},
		}
	})
}

// In memory such a table is held in another way until its first scan.
func TestATableOfNumbersIsAMapBeforeAndAfterAScan(t *testing.T) {
	keys := rapid.Uint64Range(0, 6)
	holds(t, func(w *triplet) map[string]func(*rapid.T) {
		table, model, used := state.Numbered[int](w.name), map[uint64]int{}, map[uint64]bool{}
		return map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				key, v, put := keys.Draw(t, "key"), rapid.Int().Draw(t, "value"), table.Put
				if !used[key] && rapid.Bool().Draw(t, "insert") {
					put = table.Insert
				}
				model[key], used[key] = v, true
				w.each(func(tx *state.Tx) { put(tx, key, v) })
			},
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				delete(model, key)
				w.each(func(tx *state.Tx) { table.Delete(tx, key) })
			},
			"scan": func(t *rapid.T) {
				w.each(func(tx *state.Tx) {
					got := map[uint64]int{}
					for key, v := range table.Scan(tx, state.Range{}) {
						got[state.ParseNum(key)] = v
					}
					if !maps.Equal(got, model) {
						t.Fatalf("got %v, want %v", got, model)
					}
				})
			},
			"": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				want, has := model[key]
				w.each(func(tx *state.Tx) {
					if got, ok := table.Get(tx, key); got != want || ok != has || table.Has(tx, key) != has {
						t.Fatalf("got %d, %t; want %d, %t", got, ok, want, has)
					}
				})
			},
		}
	})
}

func inRange(model map[string]string, r state.Range) []string {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool {
		from := r.Prefix + r.After
		return !strings.HasPrefix(key, r.Prefix) || r.After != "" && (key == from || (key < from) != r.Reverse)
	})
	if r.Reverse {
		slices.Reverse(keys)
	}
	return keys
}

func TestASeriesIsSortedInWhateverOrderItGrew(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "a", "a", "ab"})
	seqs := rapid.OneOf(rapid.Uint64Range(1, 4000), rapid.Uint64Range(1020, 1028))
	holds(t, func(w *triplet) map[string]func(*rapid.T) {
		series, model := state.NewSeries[uint64](w.name, state.Name[string]), map[string][]uint64{}
		return map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				for _, seq := range rapid.SliceOfN(seqs, 1, 4).Draw(t, "seqs") {
					if !slices.Contains(model[key], seq) {
						model[key] = append(model[key], seq)
						w.each(func(tx *state.Tx) { series.Add(tx, key, seq, 7*seq) })
					}
				}
			},
			"": func(t *rapid.T) {
				key, after, reverse := keys.Draw(t, "key"), rapid.OneOf(seqs, rapid.Just[uint64](0)).Draw(t, "after"), rapid.Bool().Draw(t, "reverse")
				want := slices.DeleteFunc(slices.Sorted(slices.Values(model[key])), func(seq uint64) bool {
					return after != 0 && (seq == after || (seq < after) != reverse)
				})
				if reverse {
					slices.Reverse(want)
				}
				most := rapid.IntRange(1, 40).Draw(t, "most")
				w.each(func(tx *state.Tx) {
					var got []uint64
					for seq, v := range series.Scan(tx, key, after, reverse) {
						if v != 7*seq {
							t.Fatalf("%d has the value %d", seq, v)
						}
						got = append(got, seq)
						if len(got) == most {
							break
						}
					}
					if !slices.Equal(got, want[:min(len(want), most)]) {
						t.Fatalf("got %d, want the first %d of %d", got, most, want)
					}
				})
			},
		}
	})
}

func TestASetFindsItsLeastValues(t *testing.T) {
	values := rapid.Uint64Range(1, 12)
	holds(t, func(w *triplet) map[string]func(*rapid.T) {
		// It is spelt in another order than it sorts in.
		set, model := state.NewSet(w.name, func(n uint64) string { return state.Num(^n) }, cmp.Less[uint64]), map[uint64]bool{}
		return map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				v := values.Draw(t, "value")
				model[v] = true
				w.each(func(tx *state.Tx) { set.Add(tx, v) })
			},
			"remove": func(t *rapid.T) {
				v := values.Draw(t, "value")
				delete(model, v)
				w.each(func(tx *state.Tx) { set.Remove(tx, v) })
			},
			"": func(t *rapid.T) {
				from := values.Draw(t, "from")
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(v uint64) bool { return v < from })
				w.each(func(tx *state.Tx) {
					if got, ok := set.From(tx, from); ok != (len(want) > 0) || ok && got != want[0] {
						t.Fatalf("got %d, %t; want the first of %d", got, ok, want)
					}
				})
			},
		}
	})
}

func TestWhatIsOmittedIsNeitherKeptNorTakenForEmpty(t *testing.T) {
	table, series, other := state.Numbered[int]("omitted.table"), state.NewSeries[int]("omitted.series", state.Num), state.Numbered[int]("omitted.not")
	for name, read := range map[string]func(*state.Tx){
		"a row":    func(tx *state.Tx) { table.Get(tx, 1) },
		"a scan":   func(tx *state.Tx) { table.First(tx, state.Range{}) },
		"a series": func(tx *state.Tx) { _ = maps.Collect(series.Scan(tx, 1, 0, false)) },
	} {
		tx := memstore.New()
		tx.Omit("omitted.table", "omitted.series")
		table.Put(tx.Tx, 1, 1)
		table.Insert(tx.Tx, 2, 1)
		table.Update(tx.Tx, 3, func(n int) int { return n + 1 })
		table.Delete(tx.Tx, 4)
		series.Add(tx.Tx, 1, 1, 1)
		other.Put(tx.Tx, 1, 1)
		if tx.Unsaved() != 0 || !other.Has(tx.Tx, 1) || tx.Err() != nil {
			t.Fatalf("%d rows are to be saved: %v", tx.Unsaved(), tx.Err())
		}
		if read(tx.Tx); tx.Err() == nil {
			t.Errorf("reading %s gives no error", name)
		}
	}
}
