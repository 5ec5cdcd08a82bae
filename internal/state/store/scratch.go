package store

import (
	"cmp"
	"hash/maphash"

	"github.com/keepword/keepword/internal/state"
)

const scratchCacheBytes = 1 << 20 // Of each table.

// A Scratch is the only transaction on a new store that nobody will open again. So it
// need not search for a key that it never wrote, nor wait for a commit that it does
// not read. It is for one goroutine.
type Scratch struct {
	*state.Tx
	backend *scratchBackend
}

// BeginScratch returns a Scratch, which the caller must close.
func (s *DB) BeginScratch() *Scratch {
	b := &scratchBackend{db: s, snap: snapshot{txn: s.snapshot(), damaged: s.damaged}, written: keyFilter{maphash.MakeSeed(), make([]uint64, filterWords)}}
	return &Scratch{state.NewCaching(b, scratchCacheBytes), b}
}

// Commit starts to save the changes. If that fails, a later read, Commit or Close says so.
func (tx *Scratch) Commit() error {
	b := tx.backend
	changes := make([]change, 0, tx.Unsaved())
	if err := b.await(); err != nil {
		return err
	}
	err := tx.Save(func(key, value []byte) {
		changes = append(changes, change{key, value})
		b.written.add(key)
	})
	if err == nil {
		done := make(chan error, 1)
		b.writing = done
		go func() { done <- b.db.write(changes) }()
	}
	return err
}

// Close drops whatever was not committed, and returns the first failure to read or write.
func (tx *Scratch) Close() error {
	err := tx.backend.await()
	tx.backend.snap.txn.Discard()
	return cmp.Or(err, tx.Err())
}

// A scratchBackend implements [state.Backend].
type scratchBackend struct {
	db      *DB
	snap    snapshot
	written keyFilter
	writing chan error // Gives the outcome of the commit under way; nil if there is none.
	err     error      // Of a commit.
}

// await returns once the snapshot has every commit.
func (b *scratchBackend) await() error {
	if b.writing != nil {
		b.err, b.writing = <-b.writing, nil
		b.snap.txn.Discard()
		b.snap.txn = b.db.snapshot()
	}
	return b.err
}

func (b *scratchBackend) Get(key []byte) ([]byte, error) {
	if !b.written.mayHave(key) {
		return nil, nil
	}
	if err := b.await(); err != nil {
		return nil, err
	}
	return b.snap.Get(key)
}

func (b *scratchBackend) Scan(r state.Range, yield func(key string, value []byte) bool) error {
	if err := b.await(); err != nil {
		return err
	}
	return b.snap.Scan(r, yield)
}

// filterWords is fixed, so a filter spares fewer reads past some millions of keys.
const filterWords = 1 << 19

// A keyFilter is a Bloom filter that has each key's bits in one word.
type keyFilter struct {
	seed  maphash.Seed
	words []uint64
}

func (f keyFilter) place(key []byte) (word *uint64, bits uint64) {
	hash := maphash.Bytes(f.seed, key)
	return &f.words[(hash>>18)%filterWords], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

func (f keyFilter) add(key []byte) {
	word, bits := f.place(key)
	*word |= bits
}

func (f keyFilter) mayHave(key []byte) bool {
	word, bits := f.place(key)
	return *word&bits == bits
}
