// Package state gives the rules typed, ordered tables without giving them a
// disk.
//
// A [Tx] holds changes in memory over an optional [Source]. The live services
// put Badger beneath it and save its changes after each round; audit puts
// nothing beneath it. The rules cannot tell which.
//
// A [Table], a [Series] and a [Set] hold no data, so each can be a package's
// variable. Its name must be unique in its store, and only one Tx may write a
// given row. Values are saved as JSON, and are immutable once put.
package state

import (
	"fmt"
	"sync/atomic"

	"github.com/go-json-experiment/json"
)

// A Source is saved state.
type Source interface {
	// Get returns nil for a key that is absent.
	Get(key string) ([]byte, error)
	// Scan calls yield for each key in r, in order, until it returns false.
	// The value is valid only during the call.
	Scan(r Range, yield func(key string, value []byte) bool) error
}

// A Tx is state as one goroutine sees it. If its Source fails, reads find
// nothing and Err reports why, so check Err before acting on a result.
type Tx struct {
	source  Source
	parts   []part // By slot; nil until it is used.
	changed int
	err     error
}

// A part is what a Tx holds of one table, series or set.
type part interface {
	// save passes the changes on, and then has none.
	save(write func(key string, value []byte))
}

// A place is where a part is kept: under a prefix in a Source, and in a slot of a Tx.
type place struct {
	prefix string
	slot   int
}

var slots atomic.Int32

func newPlace(name string) place { return place{name + "/", int(slots.Add(1)) - 1} }

func (tx *Tx) part(at place) part {
	if at.slot < len(tx.parts) {
		return tx.parts[at.slot]
	}
	return nil
}

func (tx *Tx) hold(at place, p part) {
	for len(tx.parts) <= at.slot {
		tx.parts = append(tx.parts, nil)
	}
	tx.parts[at.slot] = p
}

// New returns a Tx over source, which may be nil.
func New(source Source) *Tx { return &Tx{source: source} }

// Err returns the first failure to read the Source.
func (tx *Tx) Err() error { return tx.err }

// Unsaved returns about how many rows the next [Tx.Save] would write.
func (tx *Tx) Unsaved() int { return tx.changed }

// Save passes each changed row to write, with a nil value for a deletion. The
// Source must show those writes before tx is used again. After an error they
// must be dropped, and tx too.
func (tx *Tx) Save(write func(key string, value []byte)) error {
	for _, p := range tx.parts {
		if p != nil {
			p.save(write)
		}
	}
	tx.changed = 0
	return tx.err
}

func (tx *Tx) fail(at place, err error) {
	if err != nil && tx.err == nil {
		tx.err = fmt.Errorf("a row of %s: %w", at.prefix, err)
	}
}

// scan reads a range of one place in the Source, if there is one. Keys come without its prefix.
func (tx *Tx) scan(at place, r Range, yield func(key string, value []byte) bool) {
	if tx.source != nil {
		r.Prefix = at.prefix + r.Prefix
		tx.fail(at, tx.source.Scan(r, func(key string, value []byte) bool { return yield(key[len(at.prefix):], value) }))
	}
}

func encode[V any](tx *Tx, at place, v V) []byte {
	saved, err := json.Marshal(&v)
	tx.fail(at, err)
	return saved
}

func decode[V any](tx *Tx, at place, saved []byte) (v V) {
	tx.fail(at, json.Unmarshal(saved, &v))
	return v
}
