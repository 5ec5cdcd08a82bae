package state

import (
	"iter"
	"reflect"
)

// A Table names rows of type V under keys of type K.
type Table[K comparable, V any] struct {
	*keyspace[V]
	spell func(K) string
}

// NewTable returns the table of that name. Its rows are saved, and sorted, under
// the text that spell gives their keys, which must differ for different keys.
func NewTable[V any, K comparable](name string, spell func(K) string) Table[K, V] {
	return Table[K, V]{newKeyspace(name, oneByOne[V]), spell}
}

// Named returns a table whose keys are text.
func Named[V any](name string) Table[string, V] { return NewTable[V](name, Name[string]) }

// Numbered returns a table whose keys are numbers.
func Numbered[V any](name string) Table[uint64, V] { return NewTable[V](name, Num) }

// Get returns the row under key, or the zero value and false.
func (t Table[K, V]) Get(tx *Tx, key K) (v V, ok bool) {
	held := t.in(tx)
	if held.flat != nil {
		v, ok = held.flat[key]
	} else if r := held.get(key); r != nil {
		return r.value, r.present
	}
	return v, ok
}

// Peek returns the row under key without copying it, or nil. It must not be changed, and is good
// only until the table is next used.
func (t Table[K, V]) Peek(tx *Tx, key K) *V {
	held := t.in(tx)
	if held.flat != nil {
		held.unflatten()
	}
	if r := held.get(key); r != nil && r.present {
		return &r.value
	}
	return nil
}

// Has reports whether there is a row under key.
func (t Table[K, V]) Has(tx *Tx, key K) bool {
	held := t.in(tx)
	if held.flat != nil {
		_, ok := held.flat[key]
		return ok
	}
	r := held.get(key)
	return r != nil && r.present
}

// Put sets the row under key.
func (t Table[K, V]) Put(tx *Tx, key K, v V) {
	held := t.in(tx)
	if held.flat != nil {
		held.flat[key] = v
	} else if !held.omitted {
		r := held.change(key)
		r.value, r.present = v, true
	}
}

// Insert is Put for a key that has never had a row. If the row is deleted before
// it is saved, nothing is written.
func (t Table[K, V]) Insert(tx *Tx, key K, v V) {
	held := t.in(tx)
	if held.flat != nil {
		held.flat[key] = v
	} else if !held.omitted {
		r := held.change(key)
		r.value, r.present, r.inserted = v, true, true
	}
}

// Delete removes the row under key, if there is one.
func (t Table[K, V]) Delete(tx *Tx, key K) { t.in(tx).remove(key) }

// Update changes the row under key, starting from the zero value if there is none.
func (t Table[K, V]) Update(tx *Tx, key K, change func(V) V) {
	if !t.in(tx).omitted {
		v, _ := t.Get(tx, key)
		t.Put(tx, key, change(v))
	}
}

// First returns the first row of r.
func (t Table[K, V]) First(tx *Tx, r Range) (v V, ok bool) {
	for _, v := range t.Scan(tx, r) {
		return v, true
	}
	return v, false
}

// Values returns the rows of r in order.
func (t Table[K, V]) Values(tx *Tx, r Range) (all []V) {
	for _, v := range t.Scan(tx, r) {
		all = append(all, v)
	}
	return all
}

// Scan yields the rows of r in order, each with its spelt key less r.Prefix.
// The table must not change meanwhile.
func (t Table[K, V]) Scan(tx *Tx, r Range) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		next := t.in(tx).changes(r)
		key, change := next()
		going := true
		// yieldChange yields the current change, unless it is a deletion, and moves to the next.
		yieldChange := func() {
			going = !change.present || yield(key[len(r.Prefix):], change.value)
			key, change = next()
		}
		t.scan(tx, r, func(saved string, value []byte) bool {
			for going && change != nil && key != saved && (key < saved) != r.Reverse {
				yieldChange()
			}
			switch {
			case !going:
			case change != nil && key == saved:
				yieldChange()
			default:
				going = yield(saved[len(r.Prefix):], t.unpack(tx, value))
			}
			return going
		})
		for going && change != nil {
			yieldChange()
		}
	}
}

func (t Table[K, V]) in(tx *Tx) *rows[K, V] {
	if held, ok := tx.part(t.slot).(*rows[K, V]); ok {
		return held
	}
	return hold(tx, t.slot, t.newRows(tx))
}

func (t Table[K, V]) newRows(tx *Tx) *rows[K, V] {
	held := &rows[K, V]{Table: t, tx: tx, held: map[K]*row[K, V]{}, omitted: t.IsOmitted(tx)}
	held.empty = tx.resident && !held.omitted
	if held.empty && isFlat(reflect.TypeFor[K]()) && isFlat(reflect.TypeFor[V]()) {
		held.flat = map[K]V{}
	}
	return held
}
