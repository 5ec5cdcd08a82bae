package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
)

// shed lets go of the pages of Badger's finished files. Badger writes and reads
// them through mappings, so all of history would otherwise count as resident.
// The pages stay in the system's cache, and come back when they are read.
//
// The same call would erase memory that is not a file's, so it is made only for
// files that cannot be unmapped meanwhile: tables that an iterator holds, and
// value logs that are full, which only this goroutine deletes.
func (s *DB) shed() {
	dir, err := filepath.Abs(s.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	before := s.tables()
	txn := s.db.NewTransaction(false)
	defer txn.Discard()
	defer txn.NewIterator(badger.IteratorOptions{}).Close()
	held := s.tables()
	logs, _ := filepath.Glob(filepath.Join(dir, "*.vlog")) // In order, and the last is being written.
	logs = logs[:max(len(logs)-1, 0)]

	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		_, name, ours := strings.Cut(strings.TrimSuffix(line, "\n"), " "+dir+"/")
		if err != nil || !ours || (!before[name] || !held[name]) && !slices.Contains(logs, filepath.Join(dir, name)) {
			continue
		}
		var from, to uintptr
		if _, err := fmt.Sscanf(line, "%x-%x rw-s ", &from, &to); err == nil {
			_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, from, to-from, syscall.MADV_DONTNEED) // If it fails, they stay resident.
		}
	}
}

// tables returns the names of the files of the tables in use.
func (s *DB) tables() map[string]bool {
	names := map[string]bool{}
	for _, t := range s.db.Tables() {
		names[table.IDToFilename(t.ID)] = true
	}
	return names
}
