package state

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// maxSpareRows bounds the rows that a table keeps to use again.
const maxSpareRows = 1024

// rows is what a Tx holds of a table.
type rows[K comparable, V any] struct {
	Table[K, V]
	tx      *Tx
	omitted bool                           // See [Tx.Omit].
	empty   bool                           // It is known never to have had a row.
	flat    map[K]V                        // If it is not nil it has every row, and the rest is unused: see [NewResident].
	held    map[K]*row[K, V]               // Each is changed, or cached, or both.
	changed []*row[K, V]                   // Since the last save; with no Backend, that is every row.
	order   *btree.Map[string, *row[K, V]] // Those by the spelling of their keys, from the first scan on.
	cache   cache[K, V]                    // What the Backend was lately found or made to hold.
	isRead  bool                           // Until it is, nothing is cached.
	spare   []*row[K, V]
	last    *row[K, V] // The one in held that was last looked for. A rule often asks for it again.
}

type row[K comparable, V any] struct {
	key      K
	present  bool
	inserted bool // It is changed, and the Backend has no row under its key.
	place    int  // In changed, from 1; or 0.

	used bool // It has been read since the cache last looked.
	cost int  // To the cache, or 0 if it is not there.
	next *row[K, V]

	value V
}

// find returns nil for a row that is not held.
func (t *rows[K, V]) find(key K) *row[K, V] {
	if t.last == nil || t.last.key != key {
		t.last = t.held[key]
	}
	return t.last
}

// get may return nil for a row that is absent. The row is good until t is used again.
func (t *rows[K, V]) get(key K) *row[K, V] {
	if t.empty {
		return nil
	}
	r := t.find(key)
	if r != nil {
		r.used = true
	} else if t.tx.backend != nil {
		r = t.load(key)
	}
	return r
}

func (t *rows[K, V]) load(key K) *row[K, V] {
	t.trimCache()
	r, saved := t.hold(key), t.read(t.tx, t.spell(key))
	if saved != nil {
		t.unpackTo(t.tx, &r.value, saved)
	}
	r.present, t.isRead = saved != nil, true
	t.cache.put(r, len(saved))
	return r
}

// hold adds a row that is not present.
func (t *rows[K, V]) hold(key K) (r *row[K, V]) {
	if n := len(t.spare); n > 0 {
		r, t.spare = t.spare[n-1], t.spare[:n-1]
	} else {
		r = new(row[K, V])
	}
	r.key, t.held[key], t.last = key, r, r
	return r
}

// recycle takes a row that is held no longer.
func (t *rows[K, V]) recycle(r *row[K, V]) {
	t.last = nil
	if len(t.spare) < maxSpareRows {
		*r = row[K, V]{}
		t.spare = append(t.spare, r)
	}
}

// release lets go of a row, unless it is changed or cached.
func (t *rows[K, V]) release(r *row[K, V]) {
	if r.place == 0 && r.cost == 0 {
		delete(t.held, r.key)
		t.recycle(r)
	}
}

func (t *rows[K, V]) trimCache() {
	for r := t.cache.evict(t.tx.cacheBytes); r != nil; r = t.cache.evict(t.tx.cacheBytes) {
		t.release(r)
	}
}

// change returns the row under key, for the caller to set.
func (t *rows[K, V]) change(key K) *row[K, V] {
	r := t.find(key)
	if r == nil {
		r = t.hold(key)
	}
	t.markChanged(r)
	t.empty = false
	return r
}

func (t *rows[K, V]) markChanged(r *row[K, V]) {
	if r.place != 0 {
		return
	}
	t.changed = append(t.changed, r)
	r.place = len(t.changed)
	t.tx.changed++
	if t.order != nil {
		t.order.Set(t.spell(r.key), r)
	}
}

func (t *rows[K, V]) remove(key K) {
	if t.omitted {
		return
	}
	if t.flat != nil {
		delete(t.flat, key)
		return
	}
	r := t.change(key)
	r.value, r.present = *new(V), false
	if !r.inserted && t.tx.backend != nil {
		return
	}
	// There is nothing to save.
	last := t.changed[len(t.changed)-1]
	t.changed[r.place-1], last.place = last, r.place
	t.changed = slices.Delete(t.changed, len(t.changed)-1, len(t.changed))
	r.place, r.inserted = 0, false
	t.tx.changed--
	if t.order != nil {
		t.order.Delete(t.spell(key))
	}
	t.release(r)
}

func (t *rows[K, V]) save(write func(key, value []byte)) {
	for _, r := range t.changed {
		value := &r.value
		if !r.present {
			value = nil
		}
		savedKey, saved := t.pack(t.tx, t.spell(r.key), value)
		write(savedKey, saved)
		r.place, r.inserted = 0, false
		if t.isRead {
			t.cache.put(r, len(saved))
		} else {
			t.recycle(r)
		}
	}
	if !t.isRead && len(t.changed) > 0 {
		clear(t.held)
	}
	clear(t.changed)
	t.changed, t.order = t.changed[:0], nil
	t.trimCache()
}

// changes returns a function that gives the next changed row of r, and nil after the last.
func (t *rows[K, V]) changes(r Range) func() (string, *row[K, V]) {
	if t.order == nil {
		t.unflatten()
		t.sort()
	}
	it := t.order.Iter()
	step, ok := it.Next, it.Seek(r.Start())
	if r.Reverse {
		step = it.Prev
		if ok {
			ok = it.Prev()
		} else {
			ok = it.Last()
		}
	}
	if ok && r.Skips(it.Key()) {
		ok = step()
	}
	return func() (string, *row[K, V]) {
		if !ok || !strings.HasPrefix(it.Key(), r.Prefix) {
			return "", nil
		}
		spelt, change := it.Key(), it.Value()
		ok = step()
		return spelt, change
	}
}

func (t *rows[K, V]) sort() {
	type pair struct {
		spelt string
		row   *row[K, V]
	}
	pairs := make([]pair, 0, len(t.changed))
	for _, r := range t.changed {
		pairs = append(pairs, pair{t.spell(r.key), r})
	}
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.spelt, b.spelt) })
	t.order = new(btree.Map[string, *row[K, V]])
	for _, p := range pairs {
		t.order.Load(p.spelt, p.row)
	}
}
