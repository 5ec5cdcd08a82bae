package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/go-json-experiment/json"
)

// ErrDamaged says that a store's files are not as they were written. Delete it.
var ErrDamaged = errors.New("the store is damaged")

const (
	// A store is checked this often, or less if that would take more than a share of the time.
	checkEvery = 30 * time.Second
	checkShare = 100
)

// WatchForDamage checks the store's files now and then, until ctx is done or it
// returns [ErrDamaged].
func (s *DB) WatchForDamage(ctx context.Context) error {
	for due := s.checked.Due; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-s.damaged.Done():
			return context.Cause(s.damaged)
		case <-time.After(time.Until(due)):
		}
		due = s.checkNow().Due
	}
}

// checkNow checks every table of the open store, and marks it if one is damaged.
func (s *DB) checkNow() check {
	c, err := checkWhole(s.Dir)
	if errors.Is(err, ErrDamaged) {
		s.markDamaged(err)
	} else if err == nil {
		c.save(s.Dir)
	}
	return c
}

// A check is a look at every table. The last is kept in the store's folder, so that
// a restart neither repeats it nor puts off the next.
type check struct {
	Covers time.Time `json:"covers"` // The tables that were written before this.
	Due    time.Time `json:"due"`    // The next one.
}

const checkFile = "checked.json"

func checkWhole(dir string) (check, error) {
	began := time.Now()
	err := checkTwice(dir, time.Time{})
	rest := max(checkEvery, checkShare*time.Since(began))
	return check{Covers: began.Add(-2 * time.Second), Due: time.Now().Add(rest)}, err // A file system's clock is coarse.
}

func (c check) save(dir string) {
	text, _ := json.Marshal(c)
	_ = os.WriteFile(filepath.Join(dir, checkFile), text, 0o600) // Without it, the next Open checks everything.
}

// checkOnOpen leaves out the tables that would not be due for a check had the store kept running.
// It removes the saved check, so that if Badger panics on such a table, the next Open finds it.
func checkOnOpen(dir string) (last check, _ error) {
	path := filepath.Join(dir, checkFile)
	text, err := os.ReadFile(path)
	err = cmp.Or(err, os.Remove(path), json.Unmarshal(text, &last))
	if now := time.Now(); err != nil || now.Before(last.Covers) || now.After(last.Due) {
		return checkWhole(dir)
	}
	return last, checkTwice(dir, last.Covers)
}

// checkTwice looks again before it calls a store damaged, since the first look may
// have met the list of tables while it was being written.
func checkTwice(dir string, since time.Time) error {
	if checkTables(dir, since) == nil {
		return nil
	}
	time.Sleep(10 * time.Millisecond)
	return checkTables(dir, since)
}

// checkTables holds every table that has changed since a time to its checksums. Badger takes
// a block that fails its own for the end of the table, and so answers "not found" with no error.
func checkTables(dir string, since time.Time) error {
	listed, err := listTables(dir)
	for id := range listed {
		path := table.NewFilename(id, dir)
		if info, err := os.Stat(path); err == nil && info.ModTime().Before(since) {
			continue
		}
		fault := checkTable(path)
		if fault == nil {
			continue
		}
		// A compaction may have retired it meanwhile.
		now, err := listTables(dir)
		if _, live := now[id]; live || err != nil {
			return cmp.Or(err, fault)
		}
	}
	return err
}

func listTables(dir string) (map[uint64]badger.TableManifest, error) {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // The store is new.
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	manifest, end, err := badger.ReplayManifestFile(file, 0, badger.Options{})
	if size, _ := file.Seek(0, io.SeekEnd); err == nil && end != size {
		err = errors.New("its end cannot be read") // Badger would drop the tables that are listed there.
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %s", ErrDamaged, file.Name(), firstLine(err))
	}
	return manifest.Tables, nil
}

func checkTable(path string) (err error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EIO) {
		return err
	}
	defer func() {
		// Badger panics on many kinds of damage.
		if recover() != nil || err != nil {
			err = fmt.Errorf("%w: %s is missing or fails its checksum", ErrDamaged, path)
		}
	}()
	t, err := table.OpenInMemoryTable(data, 0, new(table.Options))
	if err != nil {
		return err
	}
	return t.VerifyChecksum()
}

// firstLine leaves out the stack that Badger puts in an error.
func firstLine(v any) string {
	line, _, _ := strings.Cut(fmt.Sprint(v), "\n")
	return line
}
