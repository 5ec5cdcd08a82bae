package state

import (
	"fmt"
	"sync/atomic"

	"github.com/keepword/keepword/internal/state/pack"
)

// A place is where rows of type V are kept: under a prefix in a Backend, and in a slot of a Tx.
type place[V any] struct {
	prefix string
	slot   int
	codec  pack.Codec[V]
}

var slots atomic.Int32

func newPlace[V any](name string) *place[V] {
	return &place[V]{name + "/", int(slots.Add(1)) - 1, pack.For[V]()}
}

func (p *place[V]) fail(tx *Tx, err error) {
	if err != nil && tx.err == nil {
		tx.err = fmt.Errorf("read a row of %s: %w", p.prefix, err)
	}
}

// read returns a saved row, or nil.
func (p *place[V]) read(tx *Tx, key string) []byte {
	tx.key = append(append(tx.key[:0], p.prefix...), key...)
	saved, err := tx.backend.Get(tx.key)
	p.fail(tx, err)
	return saved
}

// scan reads a range of saved rows, if there is a Backend.
func (p *place[V]) scan(tx *Tx, r Range, yield func(key string, saved []byte) bool) {
	if tx.backend != nil {
		r.Prefix = p.prefix + r.Prefix
		p.fail(tx, tx.backend.Scan(r, func(key string, saved []byte) bool { return yield(key[len(p.prefix):], saved) }))
	}
}

func (p *place[V]) unpack(tx *Tx, saved []byte) V {
	v, err := p.codec.Unpack(saved)
	p.fail(tx, err)
	return v
}

// pack returns a row as it is saved, or as it is deleted if v is nil.
func (p *place[V]) pack(tx *Tx, key string, v *V) (savedKey, saved []byte) {
	start := len(tx.slab)
	tx.slab = append(append(tx.slab, p.prefix...), key...)
	end := len(tx.slab)
	if v != nil {
		tx.slab = p.codec.Append(tx.slab, v)
		saved = tx.slab[end:len(tx.slab):len(tx.slab)]
	}
	return tx.slab[start:end:end], saved
}
