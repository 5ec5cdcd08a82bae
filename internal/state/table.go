package state

import (
	"iter"

	"github.com/go-json-experiment/json"
)

// A Table names rows of type V, which is saved as JSON. It holds no data, so it
// can be a package's variable. Treat a value as immutable once it is put.
type Table[V any] struct {
	name     string
	resident bool
}

// NewTable returns the table of that name, which must be unique in its store.
func NewTable[V any](name string) Table[V] { return Table[V]{name: name + "/"} }

// NewResidentTable returns a table that a Tx loads whole on first use and then
// keeps. It suits rows that follow live work and are read for every input.
func NewResidentTable[V any](name string) Table[V] { return Table[V]{name: name + "/", resident: true} }

// Get returns the row under key, or the zero value and false.
func (t Table[V]) Get(tx *Tx, key string) (v V, ok bool) {
	held := t.in(tx)
	if value, isHeld := held.values[key]; isHeld || held.complete {
		v, ok = value.(V)
		return v, ok
	}
	saved, err := tx.source.Get(t.name + key)
	tx.fail(t.name, err)
	if saved == nil {
		return v, false
	}
	return t.decode(tx, saved), true
}

// Has reports whether there is a row under key.
func (t Table[V]) Has(tx *Tx, key string) bool {
	_, ok := t.Get(tx, key)
	return ok
}

// Put sets the row under key.
func (t Table[V]) Put(tx *Tx, key string, v V) { tx.set(t.in(tx), key, v) }

// Delete removes the row under key, if there is one.
func (t Table[V]) Delete(tx *Tx, key string) { tx.set(t.in(tx), key, nil) }

// Update changes the row under key, starting from the zero value if there is none.
func (t Table[V]) Update(tx *Tx, key string, change func(*V)) {
	v, _ := t.Get(tx, key)
	change(&v)
	t.Put(tx, key, v)
}

// First returns the first row of r.
func (t Table[V]) First(tx *Tx, r Range) (v V, ok bool) {
	for _, v := range t.Scan(tx, r) {
		return v, true
	}
	return v, false
}

// Scan yields the rows of r in order, each with its key less r.Prefix. The
// table must not change meanwhile.
func (t Table[V]) Scan(tx *Tx, r Range) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		held := t.in(tx)
		next := held.keys(r)
		key, more := next()
		going := true
		// upTo yields the rows in memory until stop holds for one.
		upTo := func(stop func() bool) {
			for ; going && more && !stop(); key, more = next() {
				if v, ok := held.values[key].(V); ok {
					going = yield(key[len(r.Prefix):], v)
				}
			}
		}
		if !held.complete {
			tx.fail(t.name, tx.source.Scan(Range{t.name + r.Prefix, r.After, r.Reverse}, func(saved string, value []byte) bool {
				saved = saved[len(t.name):]
				upTo(func() bool { return key != saved && (key > saved) != r.Reverse })
				if _, hidden := held.values[saved]; going && !hidden {
					going = yield(saved[len(r.Prefix):], t.decode(tx, value))
				}
				return going
			}))
		}
		upTo(func() bool { return false })
	}
}

func (t Table[V]) in(tx *Tx) *rows {
	held := tx.tables[t.name]
	if held != nil {
		return held
	}
	held = &rows{values: map[string]any{}, dirty: map[string]struct{}{}, complete: t.resident || tx.source == nil}
	tx.tables[t.name] = held
	if t.resident && tx.source != nil {
		tx.fail(t.name, tx.source.Scan(Range{Prefix: t.name}, func(key string, value []byte) bool {
			held.values[key[len(t.name):]] = t.decode(tx, value)
			return true
		}))
	}
	return held
}

func (t Table[V]) decode(tx *Tx, saved []byte) (v V) {
	tx.fail(t.name, json.Unmarshal(saved, &v))
	return v
}
