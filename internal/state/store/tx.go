package store

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/dgraph-io/badger/v4"

	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/disk"
	"github.com/keepword/keepword/internal/state/pack"
)

// A Tx is a [state.Tx] over a snapshot of the store, for one goroutine.
type Tx struct {
	*state.Tx
	db   *DB
	snap *snapshot

	inherited []change // From the Tx that it was detached from.
}

// Begin returns a Tx, which the caller must close.
func (s *DB) Begin() *Tx {
	snap := &snapshot{txn: s.snapshot(), damaged: s.damaged}
	return &Tx{Tx: state.New(snap), db: s, snap: snap}
}

// Commit saves the changes, all or none, and moves tx on to a snapshot that has
// them. After an error tx is good only for closing.
func (tx *Tx) Commit() error {
	changes, err := appendChanges(tx.inherited, tx.Tx)
	if err == nil {
		err = tx.db.write(changes)
	}
	tx.inherited = nil
	tx.Refresh()
	return err
}

// appendChanges saves tx. The changes are good until it is saved again.
func appendChanges(changes []change, tx *state.Tx) ([]change, error) {
	changes = slices.Grow(changes, tx.Unsaved())
	err := tx.Save(func(key, value []byte) { changes = append(changes, change{key, value}) })
	return changes, err
}

// Refresh moves tx on to a snapshot that has what was detached from it and committed.
func (tx *Tx) Refresh() {
	tx.snap.txn.Discard()
	tx.snap.txn, tx.snap.detached = tx.db.snapshot(), detached{}
}

// A change with no value is a deletion.
type change struct{ key, value []byte }

// write applies changes. If they are too many for one transaction, it keeps
// readers out while it writes them in parts, and marks the store so that a crash
// in between has it rebuilt.
func (s *DB) write(changes []change) error {
	if err := disk.CheckFloor(s.Dir); err != nil {
		return err
	}
	err := s.update(changes)
	if !errors.Is(err, badger.ErrTxnTooBig) {
		return err
	}
	s.splitCommit.Lock()
	defer s.splitCommit.Unlock()
	mark := func(format int) []change { return []change{{[]byte(formatKey), pack.For[int]().Append(nil, &format)}} }
	for part := range slices.Chunk(slices.Concat(mark(formatIncomplete), changes, mark(format)), safeRows) {
		if err := s.update(part); err != nil {
			return err
		}
	}
	return nil
}

// safeRows fit one transaction, however long their keys and values.
const safeRows = 250

func apply(txn *badger.Txn, changes []change) (err error) {
	for _, c := range changes {
		if c.value == nil {
			err = txn.Delete(c.key)
		} else {
			err = txn.Set(c.key, c.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *DB) snapshot() *badger.Txn {
	s.splitCommit.RLock()
	defer s.splitCommit.RUnlock()
	return s.db.NewTransaction(false)
}

// Close drops whatever was not committed.
func (tx *Tx) Close() { tx.snap.txn.Discard() }

// A snapshot implements [state.Backend].
type snapshot struct {
	txn     *badger.Txn
	damaged context.Context // Once it is done, every read fails.

	detached detached
}

func (s *snapshot) Get(key []byte) ([]byte, error) {
	if value, changed := s.detached.index()[string(key)]; changed {
		return value, context.Cause(s.damaged)
	}
	item, err := s.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, context.Cause(s.damaged)
	}
	if err != nil {
		return nil, err
	}
	value, err := item.ValueCopy([]byte{}) // An empty value is not nil.
	return value, cmp.Or(context.Cause(s.damaged), err)
}

func (s *snapshot) scanSaved(r state.Range, yield func(key string, value []byte) bool) error {
	it := s.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(r.Prefix), Reverse: r.Reverse})
	defer it.Close()
	var value []byte
	for it.Seek([]byte(r.Start())); it.Valid(); it.Next() {
		key := string(it.Item().Key())
		if r.Skips(key) {
			continue
		}
		var err error
		if value, err = it.Item().ValueCopy(value); err != nil || s.damaged.Err() != nil {
			return cmp.Or(context.Cause(s.damaged), err)
		}
		if !yield(key, value) {
			break
		}
	}
	return context.Cause(s.damaged)
}
