// Package memstore keeps state in memory for as long as a process lives. Its
// rows are packed into blocks that hold no pointer, so the garbage collector's
// work does not grow with them.
package memstore

import (
	"bytes"
	"strings"

	"github.com/keepword/keepword/internal/state"
)

// flushRows is enough for most rows that change again to do so before they are packed.
const flushRows = 2000

// cacheBytes is small, since a row is soon unpacked and a large cache crowds the processor's own.
const cacheBytes = 96 << 10

// A Tx is a [state.Tx] over a store of its own, for one goroutine.
type Tx struct {
	*state.Tx
	tables tables
}

// New returns a Tx that has no rows.
func New() Tx {
	t := tables{}
	return Tx{state.NewResident(t, cacheBytes), t}
}

// FlushIfLarge packs the changes away once there are many.
func (tx Tx) FlushIfLarge() error {
	if tx.Unsaved() < flushRows {
		return nil
	}
	return tx.Commit()
}

// Commit packs the changes away.
func (tx Tx) Commit() error {
	return tx.Save(func(key, value []byte) { tx.tables.of(key).add(key, value) })
}

// tables implements [state.Backend]. A key starts with its table's name and a slash.
type tables map[string]*table

func (t tables) of(key []byte) *table {
	name := key[:bytes.IndexByte(key, '/')]
	found := t[string(name)]
	if found == nil {
		found = newTable()
		t[string(name)] = found
	}
	return found
}

func (t tables) Get(key []byte) ([]byte, error) { return t.of(key).get(key), nil }

func (t tables) Scan(r state.Range, yield func(key string, value []byte) bool) error {
	t.of([]byte(r.Prefix)).from([]byte(r.Start()), r.Reverse, func(found, value []byte) bool {
		key := string(found)
		if r.Skips(key) {
			return true
		}
		return strings.HasPrefix(key, r.Prefix) && (value == nil || yield(key, value))
	})
	return nil
}
