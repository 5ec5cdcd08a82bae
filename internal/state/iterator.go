package state

import "slices"

// An entryIterator takes sorted entries one by one, from either end.
type entryIterator[V any] struct {
	left    []entry[V]
	reverse bool
}

// newEntryIterator returns an iterator over the entries that lie past a sequence.
func newEntryIterator[V any](sorted []entry[V], after uint64, reverse bool) entryIterator[V] {
	at, found := slices.BinarySearchFunc(sorted, entry[V]{Seq: after}, bySeq)
	switch {
	case reverse:
		return entryIterator[V]{sorted[:at], true}
	case found:
		at++
	}
	return entryIterator[V]{sorted[at:], false}
}

func (w *entryIterator[V]) more() bool { return len(w.left) > 0 }

func (w *entryIterator[V]) peek() entry[V] {
	if w.reverse {
		return w.left[len(w.left)-1]
	}
	return w.left[0]
}

func (w *entryIterator[V]) take() (uint64, V) {
	e := w.peek()
	if w.reverse {
		w.left = w.left[:len(w.left)-1]
	} else {
		w.left = w.left[1:]
	}
	return e.Seq, e.Value
}
