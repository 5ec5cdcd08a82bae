package store

import (
	"context"
	"time"

	"github.com/keepword/keepword/internal/state/disk"
)

const gcInterval = 5 * time.Minute

// CollectGarbage reclaims disk from Badger's value log now and then, until ctx is done.
func (s *DB) CollectGarbage(ctx context.Context) error {
	for tick := time.Tick(gcInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
			for ctx.Err() == nil && disk.CheckReserve(s.Dir, 0) == nil {
				if s.db.RunValueLogGC(0.5) != nil {
					break // Nothing more is worth rewriting.
				}
			}
		}
	}
}

const (
	// maxCompacted is the size of the largest store that is worth rewriting whole. Badger compacts a level
	// only when that is full, which in a larger one leaves a steady share of deleted rows.
	maxCompacted = 512 << 20
	// compactBesideWrites is how long a compaction lets commits go on.
	compactBesideWrites = 30 * time.Second
)

// Compact frees the disk that deleted rows take in a small store, unless that has only the
// few tables of level 0. It must not run beside itself or Close.
func (s *DB) Compact() error {
	var size int64
	for _, level := range s.db.Levels() {
		size += level.Size
	}
	if size > maxCompacted || disk.CheckReserve(s.Dir, uint64(size)) != nil {
		return nil // It needs room before it frees any, and nothing depends on it.
	}
	s.checkNow() // Badger would drop what follows a damaged block, and leave no sign of it.
	if s.damaged.Err() != nil {
		return context.Cause(s.damaged)
	}
	done := make(chan error, 1)
	go func() { done <- s.db.Flatten(1) }()
	select {
	case err := <-done:
		return err
	case <-time.After(compactBesideWrites):
	}
	// Flatten starts over for each new table, so under a heavy load it would never end.
	s.committing.Lock()
	defer s.committing.Unlock()
	return <-done
}
