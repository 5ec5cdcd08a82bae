package store_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"pgregory.net/rapid"

	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/store"
	"github.com/keepword/keepword/internal/testenv"
)

func open(t *testing.T, dir string) *store.DB {
	t.Helper()
	db, err := store.Open(dir, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// A table behaves as a sorted map, whether it is in memory alone, over Badger,
// or resident, and however its changes are split into commits.
func TestATableIsASortedMap(t *testing.T) {
	db, run := open(t, t.TempDir()), 0
	keys := rapid.StringOfN(rapid.SampledFrom([]rune("ab\x00é")), 0, 3, -1)
	testenv.Property(t, func(t *rapid.T) {
		run++
		saved := db.Begin()
		defer func() { saved.Close() }()
		memory := state.New(nil)
		plain, resident := state.NewTable[int]("p"+state.Num(uint64(run))), state.NewResidentTable[int]("r"+state.Num(uint64(run)))
		each := func(do func(state.Table[int], *state.Tx)) {
			do(plain, memory)
			do(plain, saved.Tx)
			do(resident, saved.Tx)
		}
		model := map[string]int{}
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				key, v := keys.Draw(t, "key"), rapid.Int().Draw(t, "value")
				model[key] = v
				each(func(table state.Table[int], tx *state.Tx) { table.Put(tx, key, v) })
			},
			"delete": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				delete(model, key)
				each(func(table state.Table[int], tx *state.Tx) { table.Delete(tx, key) })
			},
			"commit": func(t *rapid.T) {
				if err := saved.Commit(); err != nil {
					t.Fatal(err)
				}
				if rapid.Bool().Draw(t, "reopen") {
					saved.Close()
					saved = db.Begin()
				}
			},
			"": func(t *rapid.T) {
				r := state.Range{Prefix: keys.Draw(t, "prefix"), After: keys.Draw(t, "after"), Reverse: rapid.Bool().Draw(t, "reverse")}
				want := inRange(model, r)
				each(func(table state.Table[int], tx *state.Tx) {
					var got []string
					for key, v := range table.Scan(tx, r) {
						if got = append(got, r.Prefix+key); v != model[r.Prefix+key] {
							t.Fatalf("%q scans as %d", key, v)
						}
					}
					v, ok := table.Get(tx, r.Prefix)
					if wantV, wantOK := model[r.Prefix]; !slices.Equal(got, want) || v != wantV || ok != wantOK {
						t.Fatalf("scan %q, want %q; get %d %t", got, want, v, ok)
					}
				})
			},
		})
	})
}

func inRange(model map[string]int, r state.Range) []string {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool {
		from := r.Prefix + r.After
		return !strings.HasPrefix(key, r.Prefix) || r.After != "" && (key == from || (key < from) != r.Reverse)
	})
	if r.Reverse {
		slices.Reverse(keys)
	}
	return keys
}

func TestAFolderHasOneUser(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	if _, err := store.Open(dir, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("got %v", err)
	}
}

func TestAnotherFormatIsDropped(t *testing.T) {
	dir, rows := t.TempDir(), state.NewTable[int]("row")
	db := open(t, dir)
	tx := db.Begin()
	rows.Put(tx.Tx, "k", 1)
	state.NewTable[int]("format").Put(tx.Tx, "", -1)
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	tx.Close()
	_ = db.Close()
	if kept, err := store.View(open(t, dir), func(tx *state.Tx) bool { return rows.Has(tx, "k") }); kept || err != nil {
		t.Errorf("the row is kept: %t, %v", kept, err)
	}
}

func TestACommitOfAnySize(t *testing.T) {
	dir, rows, long := t.TempDir(), state.NewTable[string]("row"), strings.Repeat("x", 900)
	db := open(t, dir)
	tx := db.Begin()
	for n := range uint64(store.MaxRows) {
		rows.Put(tx.Tx, state.Num(n)+long, long)
	}
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	tx.Close()
	_ = db.Close()
	count, err := store.View(open(t, dir), func(tx *state.Tx) (n int) {
		for range rows.Scan(tx, state.Range{}) {
			n++
		}
		return n
	})
	if count != store.MaxRows || err != nil {
		t.Errorf("%d rows, %v", count, err)
	}
}
