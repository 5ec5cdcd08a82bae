package store

import (
	"cmp"
	"fmt"

	"github.com/dgraph-io/badger/v4"

	"github.com/keepword/keepword/internal/state"
)

// Badger cuts a write-ahead log short at the first entry that it cannot read, and goes on
// to the next log. A crash or a bad disk can so lose commits from the middle, and leave a
// cursor that is ahead of its rows. To notice that, each commit adds a row with its number
// and deletes its predecessor's: a row that outlives a later one shows a lost commit.
const commitPrefix = "commit/"

func commitKey(n uint64) []byte { return []byte(commitPrefix + state.Num(n)) }

// update applies changes in one transaction, as the next commit.
func (s *DB) update(changes []change) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	err := s.db.Update(func(txn *badger.Txn) error {
		return cmp.Or(apply(txn, changes), txn.Delete(commitKey(s.lastCommit)), txn.Set(commitKey(s.lastCommit+1), nil))
	})
	if err == nil {
		s.lastCommit++
	}
	return err
}

// findLastCommit fails with [ErrDamaged] if one before the last was lost.
func (s *DB) findLastCommit() error {
	return s.db.View(func(txn *badger.Txn) error {
		it := txn.NewIterator(badger.IteratorOptions{Prefix: []byte(commitPrefix)})
		defer it.Close()
		for it.Rewind(); it.Valid(); it.Next() {
			if s.lastCommit != 0 {
				return fmt.Errorf("%w: %s has lost the commit after number %d", ErrDamaged, s.Dir, s.lastCommit)
			}
			s.lastCommit = state.ParseNum(string(it.Item().Key()[len(commitPrefix):]))
		}
		return nil
	})
}
