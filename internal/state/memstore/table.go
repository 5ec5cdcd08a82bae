package memstore

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/tidwall/btree"
)

// A slot is a row's address in a log, under the top bits of its key's hash. Zero is a free slot.
type slot uint64

const addressMask = 1<<addressBits - 1

func (s slot) address() address { return address(s & addressMask) }

// A table is a hash table with open addressing, over a log of rows. Unlike a
// Go map, it keeps one word for each row and no pointer. Rows get their slots only
// when the table is read, which many an index never is.
type table struct {
	log
	seed     maphash.Seed
	slots    []slot // A power of two, at most half of them in use.
	used     int
	indexed  position // The rows from here on have no slot yet.
	greatest []byte   // Of the keys.

	// order has the address of one of each key's rows, from the first scan on.
	order   *btree.BTreeG[address]
	seekKey []byte // The key that address 0 stands for in order.
}

func newTable() *table { return &table{seed: maphash.MakeSeed(), slots: make([]slot, 16)} }

func (t *table) add(key, value []byte) {
	t.append(key, value)
	if bytes.Compare(key, t.greatest) > 0 {
		t.greatest = append(t.greatest[:0], key...)
	}
}

// find returns the slot that a key has or would get, and the bits of its hash.
func (t *table) find(key []byte) (*slot, slot) {
	hash := slot(maphash.Bytes(t.seed, key)) &^ addressMask
	for i := int(hash >> addressBits); ; i++ {
		s := &t.slots[i&(len(t.slots)-1)]
		if *s == 0 || *s&^addressMask == hash && bytes.Equal(t.key(s.address()), key) {
			return s, hash
		}
	}
}

// get returns nil for a key that is absent or deleted.
func (t *table) get(key []byte) (value []byte) {
	if bytes.Compare(key, t.greatest) > 0 {
		return nil // Keys are mostly sequences, and those that are absent are mostly new.
	}
	t.index()
	if s, _ := t.find(key); *s != 0 {
		_, value = t.row(s.address())
	}
	return value
}

// index gives every row its slot.
func (t *table) index() {
	for at, key := t.next(&t.indexed); at != 0; at, key = t.next(&t.indexed) {
		t.put(key, at)
	}
}

func (t *table) put(key []byte, at address) {
	s, hash := t.find(key)
	isNew := *s == 0
	*s = hash | slot(at)
	if !isNew {
		return
	}
	if t.order != nil {
		t.order.Set(s.address())
	}
	t.used++
	if 2*t.used > len(t.slots) {
		t.grow()
	}
}

func (t *table) grow() {
	old := t.slots
	t.slots = make([]slot, 2*len(old))
	for _, s := range old {
		i, mask := int(s>>addressBits), len(t.slots)-1
		for s != 0 && t.slots[i&mask] != 0 {
			i++
		}
		t.slots[i&mask] |= s
	}
}

func (t *table) key(at address) []byte {
	if at == 0 {
		return t.seekKey
	}
	key, _ := t.row(at)
	return key
}

// from yields the rows from a key on, in either direction. A deleted row has a nil value.
func (t *table) from(start []byte, reverse bool, yield func(key, value []byte) bool) {
	t.index()
	if t.order == nil {
		t.sort()
	}
	walk := t.order.Ascend
	t.seekKey = start
	if reverse {
		walk = t.order.Descend
	}
	walk(0, func(at address) bool { return yield(t.key(at), t.get(t.key(at))) })
}

func (t *table) sort() {
	type place struct {
		key []byte
		at  address
	}
	// They are read in the order of the log, which is mostly that of their keys too.
	places := make([]place, 0, t.used)
	for p := (position{}); ; {
		at, key := t.next(&p)
		if at == 0 {
			break
		}
		places = append(places, place{key, at})
	}
	slices.SortFunc(places, func(a, b place) int { return bytes.Compare(a.key, b.key) })
	less := func(a, b address) bool { return bytes.Compare(t.key(a), t.key(b)) < 0 }
	t.order = btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})
	for _, p := range slices.CompactFunc(places, func(a, b place) bool { return bytes.Equal(a.key, b.key) }) {
		t.order.Load(p.at)
	}
}
