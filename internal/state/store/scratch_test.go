package store_test

import (
	"maps"
	"math/rand/v2"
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
	tx := open(t, t.TempDir()).BeginScratch()
	state.Named[int]("row").Put(tx.Tx, strings.Repeat("k", 1<<17), 1) // Badger takes no such key.
	_ = tx.Commit()
	if next, closed := tx.Commit(), tx.Close(); next == nil || closed == nil {
		t.Errorf("the next commit gave %v, and closing %v", next, closed)
	}
}
