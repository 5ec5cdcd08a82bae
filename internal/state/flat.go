package state

import "reflect"

// NewResident is [NewCaching] for an empty Backend that is only there to hold rows in less memory,
// and that nothing else uses. So the Tx never saves what it can hold as cheaply itself: its
// sets, and each table whose rows are flat, until that table is scanned. It cannot be loaded,
// swept or watched.
func NewResident(backend Backend, cacheBytes int) *Tx {
	tx := NewCaching(backend, cacheBytes)
	tx.resident = true
	return tx
}

// maxFlatBytes keeps out the values that packing would make much smaller.
const maxFlatBytes = 32

// isFlat reports whether a type is small, and has no pointer for the garbage collector to follow.
func isFlat(t reflect.Type) bool {
	if t.Size() > maxFlatBytes {
		return false
	}
	switch t.Kind() {
	case reflect.Struct:
		for f := range t.Fields() {
			if !isFlat(f.Type) {
				return false
			}
		}
		return true
	case reflect.Array:
		return isFlat(t.Elem())
	}
	return reflect.Bool <= t.Kind() && t.Kind() <= reflect.Float64
}

// unflatten makes ordinary rows of the flat ones, which have no order.
func (t *rows[K, V]) unflatten() {
	for key, value := range t.flat {
		r := t.change(key)
		r.value, r.present, r.inserted = value, true, true
	}
	t.flat, t.empty = nil, false
}
