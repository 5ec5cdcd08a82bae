package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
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

func TestAFolderHasOneUser(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	if _, err := store.Open(dir, zerolog.Nop()); err == nil || !strings.Contains(err.Error(), "another process") {
		t.Errorf("got %v", err)
	}
}

func TestAnotherFormatIsDropped(t *testing.T) {
	dir, rows := t.TempDir(), state.Named[int]("row")
	db := open(t, dir)
	tx := db.Begin()
	rows.Put(tx.Tx, "k", 1)
	state.Named[int]("format").Put(tx.Tx, "", -1)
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
	dir, rows, long := t.TempDir(), state.Named[string]("row"), strings.Repeat("x", 900)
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

func TestCompactFreesWhatDeletedRowsTook(t *testing.T) {
	dir, rows, long := t.TempDir(), state.Numbered[string]("row"), strings.Repeat("x", 500)
	// Each round opens the store anew, since closing one writes its memtable as a table.
	round := func(change func(tx *state.Tx, n uint64)) (bytes int64) {
		db := open(t, dir)
		tx := db.Begin()
		for n := range uint64(store.MaxRows) {
			change(tx.Tx, n)
		}
		err := tx.Commit()
		tx.Close()
		if err := errors.Join(err, db.Compact(), db.Close()); err != nil {
			t.Fatal(err)
		}
		tables, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
		for _, table := range tables {
			info, _ := os.Stat(table)
			bytes += info.Size()
		}
		return bytes
	}
	for range 10 { // Badger leaves the first few tables as they are.
		round(func(tx *state.Tx, n uint64) { rows.Put(tx, n, long) })
	}
	full := round(func(tx *state.Tx, n uint64) { rows.Delete(tx, n) })
	if left := round(func(*state.Tx, uint64) {}); left > full/10 {
		t.Errorf("%d bytes are left of %d", left, full)
	}
}
