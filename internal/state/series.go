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
	*keyspace[[]entry[V]] // By key and greatest sequence.
	spell                 func(K) string
}

// NewSeries returns the series of that name.
func NewSeries[V any, K comparable](name string, spell func(K) string) Series[K, V] {
	return Series[K, V]{newKeyspace(name, func(p *keyspace[[]entry[V]]) portable { return Series[K, V]{p, spell} }), spell}
}

type entry[V any] struct {
	Value V
	Seq   uint64
}

func (e entry[V]) sharesSpan(other entry[V]) bool { return e.Seq|spanMask == other.Seq|spanMask }

func bySeq[V any](a, b entry[V]) int { return cmp.Compare(a.Seq, b.Seq) }

// Add adds a value under a sequence that is above 0 and new to its key, in any order.
func (s Series[K, V]) Add(tx *Tx, key K, seq uint64, v V) {
	if s.IsOmitted(tx) {
		return
	}
	held := s.in(tx)
	l := held.added[key]
	if l == nil {
		l = new(list[V])
		held.added[key] = l
		tx.changed++
	}
	l.unsorted = l.unsorted || len(l.entries) > 0 && l.entries[len(l.entries)-1].Seq > seq
	l.entries = append(l.entries, entry[V]{v, seq})
}

// Scan yields a key's values in order, past the sequence after unless that is 0.
// The series must not change meanwhile.
func (s Series[K, V]) Scan(tx *Tx, key K, after uint64, reverse bool) iter.Seq2[uint64, V] {
	return func(yield func(uint64, V) bool) {
		if reverse && after == 0 {
			after = math.MaxUint64
		}
		unsaved := newEntryIterator(s.in(tx).added[key].sorted(), after, reverse)
		for span := range s.saved(tx, key, after, reverse) {
			for saved := newEntryIterator(span, after, reverse); saved.more(); {
				from := &saved
				if unsaved.more() && (unsaved.peek().Seq < saved.peek().Seq) != reverse {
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
		s.scan(tx, r, func(_ string, saved []byte) bool {
			entries := s.unpack(tx, saved)
			if len(span) > 0 && len(entries) > 0 && !span[0].sharesSpan(entries[0]) {
				flush()
			}
			span = append(span, entries...)
			return going
		})
		if going {
			flush()
		}
	}
}

// lists is what a Tx holds of a series.
type lists[K comparable, V any] struct {
	Series[K, V]
	tx    *Tx
	added map[K]*list[V] // Since the last save.
}

type list[V any] struct {
	entries  []entry[V]
	unsorted bool
}

func (l *list[V]) sorted() []entry[V] {
	if l == nil {
		return nil
	}
	if l.unsorted {
		slices.SortFunc(l.entries, bySeq)
		l.unsorted = false
	}
	return l.entries
}

func (s Series[K, V]) in(tx *Tx) *lists[K, V] {
	if held, ok := tx.part(s.slot).(*lists[K, V]); ok {
		return held
	}
	return hold(tx, s.slot, &lists[K, V]{s, tx, map[K]*list[V]{}})
}

func (s *lists[K, V]) save(write func(key, value []byte)) {
	for key, l := range s.added {
		for entries := l.sorted(); len(entries) > 0; {
			n := 1
			for n < len(entries) && entries[n].sharesSpan(entries[0]) {
				n++
			}
			write(s.pack(s.tx, Key(s.spell(key), Num(entries[n-1].Seq)), new(entries[:n])))
			entries = entries[n:]
		}
	}
	clear(s.added)
}
