package state

import "github.com/tidwall/btree"

// A Set names ordered values that a Tx loads whole on first use, and then keeps.
// It suits a queue that follows live work and is looked at for every input.
type Set[V comparable] struct {
	*keyspace[V]
	spell func(V) string
	less  func(a, b V) bool
}

// NewSet returns the set of that name. Different values must be spelt differently.
func NewSet[V comparable](name string, spell func(V) string, less func(a, b V) bool) Set[V] {
	return Set[V]{newKeyspace(name, oneByOne[V]), spell, less}
}

// Add adds v, unless the set has it.
func (s Set[V]) Add(tx *Tx, v V) {
	held := s.in(tx)
	if _, had := held.all.Set(v); !had {
		held.note(v, true)
	}
}

// Remove removes v, if the set has it.
func (s Set[V]) Remove(tx *Tx, v V) {
	held := s.in(tx)
	if _, had := held.all.Delete(v); had {
		held.note(v, false)
	}
}

// From returns the least value that is not less than v.
func (s Set[V]) From(tx *Tx, v V) (least V, ok bool) {
	all := s.in(tx).all
	if first, found := all.Min(); !found || !s.less(first, v) {
		return first, found
	}
	all.Ascend(v, func(v V) bool {
		least, ok = v, true
		return false
	})
	return least, ok
}

// members is what a Tx holds of a set.
type members[V comparable] struct {
	Set[V]
	tx      *Tx
	all     *btree.BTreeG[V]
	changed map[V]bool // Whether each was added or removed since the last save.
}

func (s Set[V]) in(tx *Tx) *members[V] {
	if held, ok := tx.part(s.slot).(*members[V]); ok {
		return held
	}
	return hold(tx, s.slot, s.load(tx))
}

func (s Set[V]) load(tx *Tx) *members[V] {
	held := &members[V]{s, tx, btree.NewBTreeGOptions(s.less, btree.Options{NoLocks: true}), map[V]bool{}}
	s.scan(tx, Range{}, func(_ string, saved []byte) bool {
		held.all.Load(s.unpack(tx, saved))
		return true
	})
	return held
}

// note records a change, or takes back the opposite one.
func (m *members[V]) note(v V, added bool) {
	if m.tx.backend == nil || m.tx.resident {
		return
	}
	if _, undoes := m.changed[v]; undoes {
		delete(m.changed, v)
		m.tx.changed--
	} else {
		m.changed[v] = added
		m.tx.changed++
	}
}

func (m *members[V]) save(write func(key, value []byte)) {
	for v, added := range m.changed {
		if added {
			write(m.pack(m.tx, m.spell(v), &v))
		} else {
			write(m.pack(m.tx, m.spell(v), nil))
		}
	}
	clear(m.changed)
}
