// Package state gives the rules typed, ordered tables without giving them a
// disk.
//
// A [Tx] holds changes in memory over an optional [Source]. The live services
// put Badger beneath it and save its changes after each round; audit and replay
// put nothing beneath it. The rules cannot tell which.
package state

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/btree"
)

// A Source is saved state.
type Source interface {
	// Get returns nil for a key that is absent.
	Get(key string) ([]byte, error)
	// Scan calls yield for each key in r, in order, until it returns false.
	// The value is valid only during the call.
	Scan(r Range, yield func(key string, value []byte) bool) error
}

// A Range is the keys that start with Prefix. If After is set, the range
// resumes past the key Prefix+After.
type Range struct {
	Prefix  string
	After   string
	Reverse bool
}

// Start returns where to seek: the range is what lies strictly beyond it when
// After is set, and from it on otherwise.
func (r Range) Start() string {
	if r.Reverse && r.After == "" {
		return r.Prefix + "\xff" // No key holds this byte, since keys are UTF-8.
	}
	return r.Prefix + r.After
}

// Skips reports whether key is the one that r resumes after.
func (r Range) Skips(key string) bool { return r.After != "" && key == r.Prefix+r.After }

// Key joins the parts of a key. A part must not hold a NUL, which no name does.
// End with an empty part to make a prefix.
func Key(parts ...string) string { return strings.Join(parts, "\x00") }

// Num spells a number so that keys sort as the numbers do.
func Num(n uint64) string {
	var digits [16]byte
	for i := range digits {
		digits[15-i] = "0123456789abcdef"[n>>(4*i)&15]
	}
	return string(digits[:])
}

// A Tx is state as one goroutine sees it. If its Source fails, reads find
// nothing and Err reports why, so check Err before acting on a result.
type Tx struct {
	source  Source
	tables  map[string]*rows
	changed int
	err     error
}

// rows are the rows of one table that are held in memory.
type rows struct {
	values   map[string]any      // A nil value hides a saved row that was deleted.
	dirty    map[string]struct{} // Not yet saved; unused without a Source.
	order    *btree.Set[string]  // The keys of values, built by the first scan.
	complete bool                // The Source has nothing more.
}

// New returns a Tx over source, which may be nil.
func New(source Source) *Tx { return &Tx{source: source, tables: map[string]*rows{}} }

// Err returns the first failure to read the Source.
func (tx *Tx) Err() error { return tx.err }

// Unsaved returns how many rows have changed since the last [Tx.Save].
func (tx *Tx) Unsaved() int { return tx.changed }

// Save passes each changed row to write, with a nil value for a deletion, and
// then forgets all but the resident tables. The Source must show those writes
// before tx is used again; after an error, tx must not be.
func (tx *Tx) Save(write func(key string, value []byte) error) error {
	if tx.err != nil {
		return tx.err
	}
	for name, t := range tx.tables {
		for key := range t.dirty {
			value, err := encode(t.values[key])
			if err == nil {
				err = write(name+key, value)
			}
			if err != nil {
				return fmt.Errorf("save a row of %s: %w", name, err)
			}
		}
		clear(t.dirty)
		if !t.complete {
			clear(t.values)
			t.order = nil
		}
	}
	tx.changed = 0
	return nil
}

func encode(v any) ([]byte, error) {
	if v == nil {
		return nil, nil
	}
	return json.Marshal(v)
}

func (tx *Tx) fail(table string, err error) {
	if err != nil && tx.err == nil {
		tx.err = fmt.Errorf("read a row of %s: %w", table, err)
	}
}

// set stores v, or deletes the row if v is nil.
func (tx *Tx) set(t *rows, key string, v any) {
	if _, was := t.dirty[key]; !was && tx.source != nil {
		t.dirty[key] = struct{}{}
		tx.changed++
	}
	if v == nil && t.complete {
		delete(t.values, key)
		if t.order != nil {
			t.order.Delete(key)
		}
		return
	}
	t.values[key] = v
	if t.order != nil {
		t.order.Insert(key)
	}
}

// keys returns a function that gives the next key of r held in memory, and
// false after the last.
func (t *rows) keys(r Range) func() (string, bool) {
	if t.order == nil {
		t.order = new(btree.Set[string])
		for key := range t.values {
			t.order.Insert(key)
		}
	}
	it := t.order.Iter()
	step, ok := it.Next, it.Seek(r.Start())
	if r.Reverse {
		if step = it.Prev; ok {
			ok = it.Prev()
		} else {
			ok = it.Last()
		}
	}
	if ok && r.Skips(it.Key()) {
		ok = step()
	}
	return func() (string, bool) {
		if !ok || !strings.HasPrefix(it.Key(), r.Prefix) {
			return "", false
		}
		key := it.Key()
		ok = step()
		return key, true
	}
}
