package store

import (
	"errors"

	"github.com/dgraph-io/badger/v4"

	"github.com/keepword/keepword/internal/state"
)

// A Tx is a [state.Tx] over a snapshot of the store, for one goroutine.
type Tx struct {
	*state.Tx
	db   *badger.DB
	snap *snapshot
}

// Begin returns a Tx, which the caller must close.
func (s *DB) Begin() *Tx {
	snap := &snapshot{s.db.NewTransaction(false)}
	return &Tx{Tx: state.New(snap), db: s.db, snap: snap}
}

// Commit saves the changes, all or none, and moves tx on to a snapshot that has
// them. After an error tx is good only for closing.
func (tx *Tx) Commit() error {
	err := tx.db.Update(func(txn *badger.Txn) error {
		return tx.Save(func(key string, value []byte) error {
			if value == nil {
				return txn.Delete([]byte(key))
			}
			return txn.Set([]byte(key), value)
		})
	})
	tx.snap.txn.Discard()
	tx.snap.txn = tx.db.NewTransaction(false)
	return err
}

// Close drops whatever was not committed.
func (tx *Tx) Close() { tx.snap.txn.Discard() }

// A snapshot implements [state.Source].
type snapshot struct{ txn *badger.Txn }

func (s *snapshot) Get(key string) ([]byte, error) {
	item, err := s.txn.Get([]byte(key))
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return item.ValueCopy(nil)
}

func (s *snapshot) Scan(r state.Range, yield func(key string, value []byte) bool) error {
	it := s.txn.NewIterator(badger.IteratorOptions{Prefix: []byte(r.Prefix), Reverse: r.Reverse})
	defer it.Close()
	var value []byte
	for it.Seek([]byte(r.Start())); it.Valid(); it.Next() {
		key := string(it.Item().Key())
		if r.Skips(key) {
			continue
		}
		var err error
		if value, err = it.Item().ValueCopy(value); err != nil {
			return err
		}
		if !yield(key, value) {
			break
		}
	}
	return nil
}
