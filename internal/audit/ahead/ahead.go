// Package ahead lets a sequence be made on one core while it is used on another.
package ahead

import "iter"

// A batch is handed over once it has this many values or bytes.
const (
	batchValues = 256
	batchBytes  = 1 << 20
	batches     = 4
)

type batch[V any] struct {
	values []V
	bytes  int
	err    error // What follows the values.
}

// Of yields what seq does, up to its first error, while a goroutine runs seq a
// bounded way ahead. A pointer is good only until the next is yielded.
//
// After a break the goroutine stops at the end of its batch, and nothing waits
// for that, since it may be blocked in a read.
func Of[V any](seq iter.Seq2[V, error], size func(*V) int) iter.Seq2[*V, error] {
	return func(yield func(*V, error) bool) {
		full, empty := make(chan batch[V], batches), make(chan []V, batches)
		defer close(empty)
		for range batches {
			empty <- nil
		}
		go fill(seq, size, empty, full)
		for b := range full {
			for i := range b.values {
				if !yield(&b.values[i], nil) {
					return
				}
			}
			if b.err != nil {
				yield(nil, b.err)
				return
			}
			empty <- b.values[:0]
		}
	}
}

func fill[V any](seq iter.Seq2[V, error], size func(*V) int, empty <-chan []V, full chan<- batch[V]) {
	defer close(full)
	b := batch[V]{values: <-empty}
	for v, err := range seq {
		b.err = err
		if err != nil {
			break
		}
		b.values = append(b.values, v)
		b.bytes += size(&b.values[len(b.values)-1])
		if len(b.values) == batchValues || b.bytes >= batchBytes {
			full <- b
			values, wanted := <-empty
			b = (batch[V]{values: values})
			if !wanted {
				return
			}
		}
	}
	full <- b
}
