package state

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// rows is what a Tx holds of a table.
type rows[K comparable, V any] struct {
	Table[K, V]
	tx      *Tx
	changed map[K]row[V]          // Since the last save; with no Backend, that is every row.
	order   *btree.Map[string, K] // The keys of changed by their spelling, from the first scan on.
	saved   cache[K, row[V]]      // What the Backend was lately found or made to hold.
}

type row[V any] struct {
	value    V
	present  bool
	inserted bool // The Backend has no row under its key.
}

func (t *rows[K, V]) load(key K) row[V] {
	r, cached := t.saved.get(key)
	if cached {
		return r
	}
	saved := t.read(t.tx, t.spell(key))
	if saved != nil {
		r = row[V]{value: t.unpack(t.tx, saved), present: true}
	}
	t.saved.put(key, r, len(saved))
	return r
}

func (t *rows[K, V]) set(key K, r row[V]) {
	before := len(t.changed)
	t.changed[key] = r
	if len(t.changed) == before {
		return
	}
	t.tx.changed++
	if t.order != nil {
		t.order.Set(t.spell(key), key)
	}
}

func (t *rows[K, V]) forget(key K) {
	before := len(t.changed)
	delete(t.changed, key)
	t.tx.changed -= before - len(t.changed)
	if t.order != nil {
		t.order.Delete(t.spell(key))
	}
}

func (t *rows[K, V]) save(write func(key, value []byte)) {
	if len(t.changed) == 0 {
		return
	}
	r := new(row[V]) // One for all, since packing makes it escape.
	var key K
	for key, *r = range t.changed {
		value := &r.value
		if !r.present {
			value = nil
		}
		savedKey, saved := t.pack(t.tx, t.spell(key), value)
		write(savedKey, saved)
		if t.saved.inUse() {
			t.saved.put(key, *r, len(saved))
		}
	}
	clear(t.changed)
	t.order = nil
}

// changes returns a function that gives the next changed row of r, and false after the last.
func (t *rows[K, V]) changes(r Range) func() (string, row[V], bool) {
	if t.order == nil {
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
	return func() (string, row[V], bool) {
		if !ok || !strings.HasPrefix(it.Key(), r.Prefix) {
			return "", row[V]{}, false
		}
		spelt, key := it.Key(), it.Value()
		ok = step()
		return spelt, t.changed[key], true
	}
}

func (t *rows[K, V]) sort() {
	type pair struct {
		spelt string
		key   K
	}
	pairs := make([]pair, 0, len(t.changed))
	for key := range t.changed {
		pairs = append(pairs, pair{t.spell(key), key})
	}
	slices.SortFunc(pairs, func(a, b pair) int { return strings.Compare(a.spelt, b.spelt) })
	t.order = new(btree.Map[string, K])
	for _, p := range pairs {
		t.order.Load(p.spelt, p.key)
	}
}
