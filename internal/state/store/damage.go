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
	for rest := checkEvery; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-s.damaged.Done():
			return context.Cause(s.damaged)
		case <-time.After(rest):
		}
		var err error
		if rest, err = checkWhole(s.Dir); errors.Is(err, ErrDamaged) {
			s.markDamaged(err)
		}
	}
}

// A lastCheck is kept in the store's folder, so that a restart need not repeat it.
type lastCheck struct {
	Covers time.Time `json:"covers"` // The tables that were written before this.
	Until  time.Time `json:"until"`  // When a running store would surely have made another.
}

const lastCheckFile = "checked.json"

// checkWhole checks every table, and returns how soon to do that again.
func checkWhole(dir string) (rest time.Duration, _ error) {
	began := time.Now()
	err := checkTwice(dir, time.Time{})
	rest = max(checkEvery, checkShare*time.Since(began))
	if err != nil {
		_ = os.Remove(filepath.Join(dir, lastCheckFile)) // It may not be there.
		return rest, err
	}
	// A file system's clock is coarse.
	note, _ := json.Marshal(lastCheck{Covers: began.Add(-2 * time.Second), Until: time.Now().Add(2 * rest)})
	_ = os.WriteFile(filepath.Join(dir, lastCheckFile), note, 0o600) // Without it, the next Open checks everything.
	return rest, nil
}

// checkOnOpen leaves out the tables that would not be due for a check had the store kept running.
func checkOnOpen(dir string) error {
	var last lastCheck
	note, _ := os.ReadFile(filepath.Join(dir, lastCheckFile))
	if now := time.Now(); json.Unmarshal(note, &last) == nil && now.After(last.Covers) && now.Before(last.Until) {
		return checkTwice(dir, last.Covers)
	}
	_, err := checkWhole(dir)
	return err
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
