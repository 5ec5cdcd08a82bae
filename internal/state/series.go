package state

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// A span is the sequences that differ only in these bits. No saved row crosses
// one, which bounds what a scan must read ahead to put entries in order.
const spanMask = 1<<10 - 1

// A Series names lists that only grow: under each key of type K, values of type
// V by sequence. What a key gains between two saves is written as one row for
// each span, so a busy key costs far less than it would in a [Table].
type Series[K comparable, V any] struct {
	place
	spell func(K) string
}

// NewSeries returns the series of that name.
func NewSeries[V any, K comparable](name string, spell func(K) string) Series[K, V] {
	return Series[K, V]{newPlace(name), spell}
}

type entry[V any] struct {
	value V
	seq   uint64
}

func bySeq[V any](a, b entry[V]) int { return cmp.Compare(a.seq, b.seq) }

// A chunk is the row that holds some entries, under their key and greatest sequence.
type chunk[V any] struct {
	Before []uint64 `json:"before"` // How far each is before the greatest.
	Values []V      `json:"values,omitempty"`
}

// Add adds a value under a sequence that is above 0 and new to its key, in any order.
func (s Series[K, V]) Add(tx *Tx, key K, seq uint64, v V) {
	held := s.in(tx)
	l := held.added[key]
	if l == nil {
		l = new(list[V])
		held.added[key] = l
		tx.changed++
	}
	l.jumbled = l.jumbled || len(l.entries) > 0 && l.entries[len(l.entries)-1].seq > seq
	l.entries = append(l.entries, entry[V]{v, seq})
}

// Scan yields a key's values in order, past the sequence after unless that is 0.
// The series must not change meanwhile.
func (s Series[K, V]) Scan(tx *Tx, key K, after uint64, reverse bool) iter.Seq2[uint64, V] {
	return func(yield func(uint64, V) bool) {
		if reverse && after == 0 {
			after = math.MaxUint64
		}
		unsaved := newWalk(s.in(tx).added[key].sorted(), after, reverse)
		for span := range s.saved(tx, key, after, reverse) {
			for saved := newWalk(span, after, reverse); saved.more(); {
				from := &saved
				if unsaved.more() && (unsaved.peek().seq < saved.peek().seq) != reverse {
					from = &unsaved
				}
				if !yield(from.take()) {
					return
				}
			}
		}
		for unsaved.more() {
			if !yield(unsaved.take()) {
				return
			}
		}
	}
}

// saved yields the sorted entries of each span that may have some past after.
func (s Series[K, V]) saved(tx *Tx, key K, after uint64, reverse bool) iter.Seq[[]entry[V]] {
	return func(yield func([]entry[V]) bool) {
		r := Range{Prefix: Key(s.spell(key), ""), After: Num(after), Reverse: reverse}
		if reverse {
			r.After = Num(after|spanMask) + "~"
		}
		var span []entry[V]
		going := true
		flush := func() {
			slices.SortFunc(span, bySeq)
			going, span = yield(span), span[:0]
		}
		tx.scan(s.place, r, func(spelt string, saved []byte) bool {
			greatest := ParseNum(spelt[len(r.Prefix):])
			if len(span) > 0 && span[0].seq|spanMask != greatest|spanMask {
				flush()
			}
			span = decode[chunk[V]](tx, s.place, saved).appendTo(span, greatest)
			return going
		})
		if going {
			flush()
		}
	}
}

func (c chunk[V]) appendTo(entries []entry[V], greatest uint64) []entry[V] {
	for i, before := range c.Before {
		e := entry[V]{seq: greatest - before}
		if i < len(c.Values) {
			e.value = c.Values[i]
		}
		entries = append(entries, e)
	}
	return entries
}

// chunkOf packs sorted entries. It leaves out values that have nothing to say.
func chunkOf[V any](entries []entry[V]) (c chunk[V], greatest uint64) {
	greatest, c.Before = entries[len(entries)-1].seq, make([]uint64, len(entries))
	_, empty := any(entries[0].value).(struct{})
	for i, e := range entries {
		if c.Before[i] = greatest - e.seq; !empty {
			c.Values = append(c.Values, e.value)
		}
	}
	return c, greatest
}

// lists is what a Tx holds of a series.
type lists[K comparable, V any] struct {
	Series[K, V]
	tx    *Tx
	added map[K]*list[V] // Since the last save.
}

type list[V any] struct {
	entries []entry[V]
	jumbled bool
}

func (l *list[V]) sorted() []entry[V] {
	if l == nil {
		return nil
	}
	if l.jumbled {
		slices.SortFunc(l.entries, bySeq)
		l.jumbled = false
	}
	return l.entries
}

func (s Series[K, V]) in(tx *Tx) *lists[K, V] {
	held, ok := tx.part(s.place).(*lists[K, V])
	if !ok {
		held = &lists[K, V]{s, tx, map[K]*list[V]{}}
		tx.hold(s.place, held)
	}
	return held
}

func (s *lists[K, V]) save(write func(key string, value []byte)) {
	for key, l := range s.added {
		for entries := l.sorted(); len(entries) > 0; {
			n := 1
			for n < len(entries) && entries[n].seq <= entries[0].seq|spanMask {
				n++
			}
			c, greatest := chunkOf(entries[:n])
			write(s.prefix+Key(s.spell(key), Num(greatest)), encode(s.tx, s.place, c))
			entries = entries[n:]
		}
	}
	clear(s.added)
}
