package state

import "hash/maphash"

// Reads are the rows that a [Tx] has found in its Backend. They are kept as
// hashes, so a row may be counted among them that was not read, if very rarely.
type Reads struct {
	seed maphash.Seed
	rows map[uint64]struct{}
}

// Watch notes each row that is read from now on. The Tx must have been saved.
func (tx *Tx) Watch() *Reads {
	tx.parts, tx.reads = nil, &Reads{maphash.MakeSeed(), map[uint64]struct{}{}}
	return tx.reads
}

// Has reports whether a [Row] was read.
func (r *Reads) Has(table, key string) bool {
	_, was := r.rows[maphash.Comparable(r.seed, [2]string{table, key})]
	return was
}

func (p *keyspace[V]) noteRead(tx *Tx, savedKey string) {
	if r := tx.reads; r != nil {
		r.rows[maphash.Comparable(r.seed, [2]string{p.name, p.portable.rowKey(savedKey)})] = struct{}{}
	}
}
