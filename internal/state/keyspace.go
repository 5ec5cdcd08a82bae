package state

import (
	"fmt"
	"sync/atomic"

	"github.com/keepword/keepword/internal/state/pack"
)

// A keyspace is where rows of type V are kept: under a prefix in a Backend, and in a slot of a Tx.
type keyspace[V any] struct {
	name, prefix string
	slot         int
	codec        pack.Codec[V]
	portable     portable
}

var slots atomic.Int32

// newKeyspace declares one, whose rows are made portable by what as returns.
func newKeyspace[V any](name string, as func(*keyspace[V]) portable) *keyspace[V] {
	p := &keyspace[V]{name: name, prefix: name + "/", slot: int(slots.Add(1)) - 1, codec: pack.For[V]()}
	p.portable = as(p)
	declare(name, p.portable)
	return p
}

func oneByOne[V any](p *keyspace[V]) portable { return p }

func (p *keyspace[V]) fail(tx *Tx, err error) {
	if err != nil && tx.err == nil {
		tx.err = fmt.Errorf("read a row of %s: %w", p.prefix, err)
	}
}

// read returns a saved row, or nil.
func (p *keyspace[V]) read(tx *Tx, key string) []byte {
	p.checkKept(tx)
	tx.key = append(append(tx.key[:0], p.prefix...), key...)
	saved, err := tx.backend.Get(tx.key)
	p.fail(tx, err)
	if saved != nil {
		p.noteRead(tx, key)
	}
	return saved
}

// scan reads a range of saved rows, if there is a Backend.
func (p *keyspace[V]) scan(tx *Tx, r Range, yield func(key string, saved []byte) bool) {
	p.checkKept(tx)
	if tx.backend != nil {
		r.Prefix = p.prefix + r.Prefix
		p.fail(tx, tx.backend.Scan(r, func(key string, saved []byte) bool {
			p.noteRead(tx, key[len(p.prefix):])
			return yield(key[len(p.prefix):], saved)
		}))
	}
}

func (p *keyspace[V]) unpack(tx *Tx, saved []byte) (v V) {
	p.unpackTo(tx, &v, saved)
	return v
}

func (p *keyspace[V]) unpackTo(tx *Tx, zero *V, saved []byte) {
	p.fail(tx, p.codec.UnpackTo(zero, saved))
}

// pack returns a row as it is saved, or as it is deleted if v is nil.
func (p *keyspace[V]) pack(tx *Tx, key string, v *V) (savedKey, saved []byte) {
	start := len(tx.saveBuffer)
	tx.saveBuffer = append(append(tx.saveBuffer, p.prefix...), key...)
	end := len(tx.saveBuffer)
	if v != nil {
		tx.saveBuffer = p.codec.Append(tx.saveBuffer, v)
		saved = tx.saveBuffer[end:len(tx.saveBuffer):len(tx.saveBuffer)]
	}
	return tx.saveBuffer[start:end:end], saved
}
