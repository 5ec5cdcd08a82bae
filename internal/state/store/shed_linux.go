package store

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
)

// shed lets go of the pages of Badger's files. Badger writes and reads them
// through mappings, so all of history would otherwise count as resident. The
// pages stay in the system's cache, and come back when they are used.
//
// The same call would erase memory that is not a file's, so it is made only for
// files that cannot be unmapped meanwhile: tables that an iterator holds, full
// value logs, which only this goroutine deletes, and, if commits may be made to
// wait, the two logs that they write to.
func (s *DB) shed(holdCommits bool) {
	dir, err := filepath.Abs(s.Dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return
	}
	before := s.tables()
	txn := s.db.NewTransaction(false)
	defer txn.Discard()
	defer txn.NewIterator(badger.IteratorOptions{}).Close()
	steady := s.tables()
	maps.DeleteFunc(steady, func(name string, _ bool) bool { return !before[name] })

	if holdCommits {
		s.writing.Lock()
		defer s.writing.Unlock()
	}
	values, memtables := logsIn(dir, ".vlog"), logsIn(dir, ".mem")
	for i, name := range values {
		steady[name] = holdCommits || i < len(values)-1
	}
	if holdCommits && len(memtables) > 0 {
		steady[memtables[len(memtables)-1]] = true
	}
	release(dir, steady)
}

// release drops this process's pages of some files in a folder.
func release(dir string, names map[string]bool) {
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		var from, to uintptr
		if _, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "+dir+"/"); !names[name] {
			continue
		}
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

// logsIn returns the names of one kind of Badger's numbered files, oldest first.
func logsIn(dir, suffix string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			names = append(names, entry.Name())
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(len(a), len(b)) }) // A number may outgrow its padding.
	return names
}
