package store

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/state"
)

// residentKiB returns how much of the files in a folder this process has in memory.
func residentKiB(t *testing.T, dir string) (total int) {
	t.Helper()
	mappings, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		t.Skip("this system does not tell:", err)
	}
	for _, match := range regexp.MustCompile(regexp.QuoteMeta(dir)+`/(?s:.*?)\nRss: +(\d+)`).FindAllSubmatch(mappings, -1) {
		kib, _ := strconv.Atoi(string(match[1]))
		total += kib
	}
	return total
}

func TestSheddingPagesLosesNoRow(t *testing.T) {
	dir := t.TempDir() + "/a b"
	db, err := Open(dir, zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const count = 24000
	rows := state.Numbered[string]("row")
	// Half go into tables and half into value logs, and both fill several files.
	value := func(n uint64) string { return strings.Repeat(state.Num(n), 50+int(n%2)*50) }
	tx := db.Begin()
	defer tx.Close()
	for n := range uint64(count) {
		rows.Put(tx.Tx, n, value(n))
		if n%200 == 199 {
			if err := tx.Commit(); err != nil {
				t.Fatal(err)
			}
			db.shed(n%400 == 199)
		}
	}
	for range 2 {
		for n := range uint64(count) {
			if got, _ := rows.Get(tx.Tx, n); got != value(n) {
				t.Fatalf("row %d is %.20q: %v", n, got, tx.Err())
			}
		}
		before := residentKiB(t, dir)
		db.shed(true)
		// A table that is being written, and its memtable's log, cannot be shed yet.
		if after := residentKiB(t, dir); before < 20<<10 || after > before/2 {
			t.Fatalf("%d KiB were resident, and %d are", before, after)
		}
	}
}
