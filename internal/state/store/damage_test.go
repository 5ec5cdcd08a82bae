package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

var texts = state.Numbered[string]("texts")

const rowsStored = 600

// textOf is long enough for the value log in one row of ten.
func textOf(row uint64) string { return strings.Repeat(fmt.Sprint(row, " "), 1+int(row%10/9)*600) }

// readAll opens a store, and counts the rows that are as they were put.
func readAll(dir string) (right int, _ error) {
	db, err := store.Open(dir, zerolog.Nop())
	if err != nil {
		return 0, err
	}
	defer db.Close()
	return store.View(db, func(tx *state.Tx) (right int) {
		for key, text := range texts.Scan(tx, state.Range{}) {
			if got, _ := texts.Get(tx, state.ParseNum(key)); got == text && text == textOf(state.ParseNum(key)) {
				right++
			}
		}
		return right
	})
}

// filled returns the folder of a closed store that has every row.
func filled(t *testing.T) (dir string) {
	dir = t.TempDir()
	db := open(t, dir)
	tx := db.Begin()
	for row := range uint64(rowsStored) {
		texts.Put(tx.Tx, row, textOf(row))
	}
	err := tx.Commit()
	tx.Close()
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestAFlippedBitIsNeverTakenForAnAnswer(t *testing.T) {
	sound := filled(t)
	random := rand.New(rand.NewPCG(1, 13))
	for _, pattern := range []string{"*.sst", "*1.vlog", "MANIFEST"} {
		noticed := 0
		for try := range 12 {
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(sound)); err != nil {
				t.Fatal(err)
			}
			paths, _ := filepath.Glob(filepath.Join(dir, pattern))
			data, err := os.ReadFile(paths[0])
			if err != nil {
				t.Fatal(err)
			}
			at := random.IntN(len(data))
			if try%3 == 0 {
				at = len(data) - 1 - random.IntN(20) // A table's index and its checksum are last.
			}
			data[at] ^= 1 << random.IntN(8)
			if err := os.WriteFile(paths[0], data, 0o600); err != nil {
				t.Fatal(err)
			}
			switch right, err := readAll(dir); {
			case errors.Is(err, store.ErrDamaged):
				noticed++
			case err != nil || right != rowsStored:
				t.Errorf("with byte %d of %s changed, %d rows are right, and the error is %v", at, pattern, right, err)
			}
		}
		if noticed == 0 {
			t.Errorf("no damage to %s was noticed", pattern)
		}
	}
}

// A crash can leave two write-ahead logs, and the end of the older one unwritten.
func TestCommitsLostFromTheMiddleAreNoticed(t *testing.T) {
	// logAfter commits two rows to the store in dir, and returns a copy of it as a crash would leave it.
	logAfter := func(dir string, rows ...uint64) (crashed string) {
		db, err := store.Open(dir, zerolog.Nop())
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range rows {
			tx := db.Begin()
			texts.Put(tx.Tx, row, fmt.Sprint("row number ", row))
			err = errors.Join(err, tx.Commit())
			tx.Close()
		}
		crashed = t.TempDir()
		if err := errors.Join(err, os.CopyFS(crashed, os.DirFS(dir)), db.Close()); err != nil {
			t.Fatal(err)
		}
		return crashed
	}
	dir := t.TempDir()
	crashed, later := logAfter(dir, 1, 2), logAfter(dir, 3, 4)
	older := filepath.Join(crashed, "00001.mem")
	if err := os.Rename(filepath.Join(later, "00001.mem"), filepath.Join(crashed, "00002.mem")); err != nil {
		t.Fatal(err)
	}
	whole := t.TempDir()
	log, err := os.ReadFile(older)
	if err == nil {
		err = os.CopyFS(whole, os.DirFS(crashed))
	}
	if err := errors.Join(err, os.WriteFile(older, bytes.Replace(log, []byte("number 2"), []byte("number 3"), 1), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := readAll(whole); err != nil {
		t.Errorf("with both logs whole: %v", err)
	}
	if _, err := readAll(crashed); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("with the older log cut short, the error is %v", err)
	}
}

// spoilt returns the folder of a store that was checked just now, after which the disk has flipped a bit of an old table.
func spoilt(t *testing.T, at func(size int) int) (dir string) {
	dir = filled(t)
	table, old := filepath.Join(dir, "000001.sst"), time.Now().Add(-time.Hour)
	data, err := os.ReadFile(table)
	if err != nil {
		t.Fatal(err)
	}
	data[at(len(data))] ^= 1
	if err := errors.Join(os.WriteFile(table, data, 0o600), os.Chtimes(table, old, old)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func inTheMiddle(size int) int { return size / 2 }

func TestARestartNeitherRepeatsACheckNorPutsOffTheNext(t *testing.T) {
	dueIn := func(d time.Duration) (dir string) {
		dir = spoilt(t, inTheMiddle)
		check := fmt.Sprintf(`{"covers": %q, "due": %q}`, time.Now().Add(-time.Minute).Format(time.RFC3339), time.Now().Add(d).Format(time.RFC3339Nano))
		if err := os.WriteFile(filepath.Join(dir, "checked.json"), []byte(check), 0o600); err != nil {
			t.Fatal(err)
		}
		return dir
	}
	open(t, dueIn(time.Hour))
	if _, err := readAll(dueIn(-time.Second)); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("once a check is due, the error is %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // Less than the time between two checks.
	defer cancel()
	db, err := store.Open(dueIn(time.Second), zerolog.Nop())
	if err == nil {
		err = errors.Join(db.WatchForDamage(ctx), db.Close())
	}
	if !errors.Is(err, store.ErrDamaged) {
		t.Errorf("with a check nearly due, the error is %v", err)
	}
}

func TestDamageThatBadgerMeetsFirstIsCalledDamage(t *testing.T) {
	if _, err := readAll(spoilt(t, func(size int) int { return size - 60 })); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("in a table's index: %v", err)
	}
	if err := open(t, spoilt(t, inTheMiddle)).Compact(); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("before a compaction: %v", err)
	}
}
