// Package store keeps a service's state in Badger.
//
// A store is only ever a projection of the streams. So its writes are not
// synced, and a folder that is lost, or was written in another format, is
// rebuilt rather than repaired.
package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/disk"
)

// format changes whenever a table's keys do, or any field of a row's type, such
// as one of a commitment.
const format = 4

// formatIncomplete takes the place of the format while a commit is being written in parts.
const formatIncomplete = -1

// MaxRows is how many changed rows of the usual size fit one transaction.
const MaxRows = 4000

var formats = state.Named[int]("format")

const formatKey = "format/" // The one row of formats.

// IsOwn reports whether a table is the store's own, and no part of the state.
func IsOwn(table string) bool { return table+"/" == formatKey || table+"/" == commitPrefix }

// ErrRebuild asks whoever opened a store to delete it, and start over with an empty one.
var ErrRebuild = errors.New("the store must be rebuilt")

// A DB is one Badger folder. It is safe for concurrent use.
type DB struct {
	Dir         string
	db          *badger.DB
	checked     check           // The last before it opened.
	damaged     context.Context // Done, with the cause, once damage has been found.
	markDamaged context.CancelCauseFunc
	splitCommit sync.RWMutex // Held while a commit is written in parts, to keep new snapshots out.

	committing sync.Mutex // Guards lastCommit.
	lastCommit uint64
}

// Open opens the store in dir, making it if need be. It reads the tables that have not
// been checked lately, and fails with [ErrDamaged] if one is not as it was written.
func Open(dir string, log zerolog.Logger) (*DB, error) {
	if err := errors.Join(os.RemoveAll(dir+deletedSuffix), os.MkdirAll(dir, 0o700)); err != nil {
		return nil, fmt.Errorf("make the store's folder: %w", err)
	}
	s := &DB{Dir: dir}
	s.damaged, s.markDamaged = context.WithCancelCause(context.Background())
	err := disk.CheckFloor(dir)
	if err == nil {
		s.checked, err = checkOnOpen(dir)
	}
	if err != nil {
		return nil, err
	}
	if s.db, err = openBadger(dir, badgerLog{log, s}); err != nil {
		// Badger does not wrap the cause, so only its text tells these apart.
		if strings.Contains(err.Error(), "Another process is using") {
			return nil, fmt.Errorf("another process is using the store in %s; give each its own data folder", dir)
		}
		if _, fault := checkWhole(dir); fault != nil {
			return nil, fault
		}
		return nil, fmt.Errorf("open the store in %s (delete that folder to rebuild it from the streams): %w", dir, err)
	}
	if err = s.findLastCommit(); err == nil {
		err = s.checkFormat(log)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the store in %s: %w", dir, err), s.Close())
	}
	s.checked.save(dir)
	return s, nil
}

// deletedSuffix ends the name of a folder that is being deleted.
const deletedSuffix = ".deleted"

// Delete removes a closed store. A crash midway leaves no half of one to open.
func Delete(dir string) error {
	if err := os.Rename(dir, dir+deletedSuffix); err != nil {
		return fmt.Errorf("delete the store: %w", err)
	}
	return os.RemoveAll(dir + deletedSuffix)
}

func openBadger(dir string, log badgerLog) (db *badger.DB, err error) {
	opts := badger.DefaultOptions(dir).
		WithLogger(log).
		WithSyncWrites(false).
		WithDetectConflicts(false). // Each table has one writer.
		WithMemTableSize(4 << 20).  // Badger limits a transaction to 15% of this: see MaxRows.
		WithValueThreshold(1 << 10).
		WithNumMemtables(2).
		WithNumLevelZeroTables(8).
		WithBaseLevelSize(32 << 20). // Tables double in size with each level, and a compaction holds several in memory.
		WithNumCompactors(2).
		WithValueLogFileSize(8 << 20).
		WithCompression(options.None). // Rows are packed already, and compressing adds to what a compaction holds in memory.
		WithBlockCacheSize(0).
		WithChecksumVerificationMode(options.OnBlockRead).
		WithVerifyValueChecksum(true).
		WithMetricsEnabled(false)
	// A kill can leave an empty memtable file and an empty value log. Opening
	// fails on each of them once, and mends it in doing so.
	for range 3 {
		if db, err = badger.Open(opts); err == nil || !strings.Contains(err.Error(), "Create a new file") {
			break
		}
	}
	return db, err
}

func (s *DB) checkFormat(log zerolog.Logger) error {
	tx := s.Begin()
	defer tx.Close()
	found, ok := formats.Get(tx.Tx, "")
	if found == format || tx.Err() != nil {
		return tx.Err()
	}
	if ok {
		log.Info().Int("found", found).Int("format", format).Msg("rebuilding the store, which another release wrote or a crash left half written")
		if err := s.db.DropAll(); err != nil {
			return err
		}
	}
	formats.Put(tx.Tx, "", format)
	return tx.Commit()
}

// Close closes the store. Every Tx must be closed first.
func (s *DB) Close() error {
	if disk.CheckFloor(s.Dir) != nil {
		return nil //nolint:nilerr // Closing writes a table. Without that, the next Open replays the log.
	}
	return s.db.Close()
}

// View runs read on a snapshot.
func View[T any](s *DB, read func(*state.Tx) T) (T, error) {
	tx := s.Begin()
	defer tx.Close()
	return read(tx.Tx), tx.Err()
}

// badgerLog passes on Badger's warnings and errors.
type badgerLog struct {
	log   zerolog.Logger
	store *DB
}

func (l badgerLog) Errorf(format string, args ...any) {
	if strings.HasPrefix(format, "Unable to read") {
		// This is all that Badger does about a long value that fails its checksum.
		// It quotes the key, so it is not passed on.
		l.store.markDamaged(fmt.Errorf("%w: a value log in %s fails its checksum", ErrDamaged, l.store.Dir))
	} else if l.store.damaged.Err() == nil {
		l.log.Error().Msgf(strings.TrimSpace(format), args...)
	}
}

func (l badgerLog) Warningf(format string, args ...any) {
	l.log.Warn().Msgf(strings.TrimSpace(format), args...)
}
func (badgerLog) Infof(string, ...any)  {}
func (badgerLog) Debugf(string, ...any) {}
