package state

import "slices"

// A walk takes sorted entries one by one, from either end.
type walk[V any] struct {
	left    []entry[V]
	reverse bool
}

// newWalk returns the walk over the entries that lie past a sequence.
func newWalk[V any](sorted []entry[V], after uint64, reverse bool) walk[V] {
	at, found := slices.BinarySearchFunc(sorted, entry[V]{Seq: after}, bySeq)
	switch {
	case reverse:
		return walk[V]{sorted[:at], true}
	case found:
		at++
	}
	return walk[V]{sorted[at:], false}
}

func (w *walk[V]) more() bool { return len(w.left) > 0 }

func (w *walk[V]) peek() entry[V] {
	if w.reverse {
		return w.left[len(w.left)-1]
	}
	return w.left[0]
}

func (w *walk[V]) take() (uint64, V) {
	e := w.peek()
	if w.reverse {
		w.left = w.left[:len(w.left)-1]
	} else {
		w.left = w.left[1:]
	}
	return e.Seq, e.Value
}
