package store_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/state"
)

// The rows outgrow the cache, so some reads go to the store while a commit is under way.
func TestAScratchReadsWhatItCommitted(t *testing.T) {
	rows, want := state.Numbered[string]("row"), map[uint64]string{}
	tx := open(t, t.TempDir()).BeginScratch()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 20_000 {
		key := random.Uint64N(8000)
		if got, _ := rows.Get(tx.Tx, key); got != want[key] {
			t.Fatalf("step %d: row %d is %.20q and not %.20q", i, key, got, want[key])
		}
		if i%5 == 0 {
			rows.Delete(tx.Tx, key)
			delete(want, key)
		} else {
			want[key] = strings.Repeat(state.Num(uint64(i)), 20)
			rows.Put(tx.Tx, key, want[key])
		}
		if i%500 == 499 {
			if err := tx.Commit(); err != nil {
				t.Fatal(err)
			}
		}
	}
	got := map[uint64]string{}
	for key, value := range rows.Scan(tx.Tx, state.Range{}) {
		got[state.ParseNum(key)] = value
	}
	if err := tx.Close(); err != nil || !maps.Equal(got, want) {
		t.Errorf("a scan found %d rows of %d, or other values: %v", len(got), len(want), err)
	}
}

func TestAScratchReportsACommitThatFailed(t *testing.T) {
	rows, tx := state.Named[int]("row"), open(t, t.TempDir()).BeginScratch()
	rows.Has(tx.Tx, "k")
	rows.Put(tx.Tx, strings.Repeat("k", 1<<17), 1) // Badger takes no such key.
	_ = tx.Commit()
	if next, closed := tx.Commit(), tx.Close(); next == nil || closed == nil {
		t.Errorf("the next commit gave %v, and closing %v", next, closed)
	}
}

func TestAScratchReportsItOnceAnUnreadTableIsRead(t *testing.T) {
	rows, tx := state.Named[int]("row"), open(t, t.TempDir()).BeginScratch()
	rows.Put(tx.Tx, strings.Repeat("k", 1<<17), 1)
	if err := tx.Commit(); err != nil {
		t.Fatal(err)
	}
	rows.Has(tx.Tx, "other")
	if read, closed := tx.Err(), tx.Close(); read == nil || closed == nil {
		t.Errorf("reading gave %v, and closing %v", read, closed)
	}
}

func TestAScratchHasATableThatIsReadLate(t *testing.T) {
	marks := state.Numbered[struct{}]("late.mark") // Its values are empty, which is not deleted.
	for name, count := range map[string]func(tx *state.Tx) int{
		"by key": func(tx *state.Tx) (n int) {
			for key := range uint64(10_000) {
				if marks.Has(tx, key) {
					n++
				}
			}
			return n
		},
		"by range": func(tx *state.Tx) int { return len(marks.Values(tx, state.Range{})) },
		"with all the others": func(tx *state.Tx) (n int) {
			for range tx.Rows(func(table string) bool { return table == "late.mark" }) {
				n++
			}
			return n
		},
		"never": nil,
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			tx := open(t, dir).BeginScratch()
			var err error
			for key := range uint64(10_000) {
				marks.Put(tx.Tx, key, struct{}{})
				if key%500 == 499 {
					marks.Delete(tx.Tx, key/2)
					err = errors.Join(err, tx.Commit())
				}
			}
			if count != nil {
				if got := count(tx.Tx); got != 9980 {
					t.Errorf("it has %d rows", got)
				}
			}
			err = errors.Join(err, tx.Close())
			if left, _ := filepath.Glob(filepath.Join(dir, "unread-*")); err != nil || left != nil {
				t.Errorf("it left %v, with the error %v", left, err)
			}
		})
	}
}

func TestAScratchFirstReadsATableWithinTheScanOfAnother(t *testing.T) {
	outer, got, scanned := state.Numbered[int]("outer"), state.Numbered[int]("got"), state.Numbered[int]("scanned")
	tx := open(t, t.TempDir()).BeginScratch()
	for key := range uint64(3) {
		outer.Put(tx.Tx, key, 1)
		got.Put(tx.Tx, key, 10)
		scanned.Put(tx.Tx, key, 100)
	}
	err, sum := tx.Commit(), 0
	for key, n := range outer.Scan(tx.Tx, state.Range{}) {
		ten, _ := got.Get(tx.Tx, state.ParseNum(key))
		hundred, _ := scanned.First(tx.Tx, state.Range{})
		sum += n + ten + hundred
	}
	if err = errors.Join(err, tx.Close()); err != nil || sum != 333 {
		t.Errorf("the rows come to %d, with the error %v", sum, err)
	}
}
