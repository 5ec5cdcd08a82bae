package store

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"

	"github.com/keepword/keepword/internal/state"
)

const scratchCacheBytes = 1 << 20 // Of each table.

// A Scratch is the only transaction on a new store that nobody will open again. So it
// need not search for a key that it never wrote, nor wait for a commit that it does
// not read, nor give Badger a table that it does not read. It is for one goroutine.
type Scratch struct {
	*state.Tx
	backend *scratchBackend
}

// BeginScratch returns a Scratch, which the caller must close.
func (s *DB) BeginScratch() *Scratch {
	b := &scratchBackend{
		db: s, snap: snapshot{txn: s.snapshot(), damaged: s.damaged}, written: keyFilter{maphash.MakeSeed(), make([]uint64, filterWords)},
		read: map[string]bool{}, unread: map[string]*unreadTable{},
	}
	return &Scratch{state.NewCaching(b, scratchCacheBytes), b}
}

// Commit starts to save the changes. If that fails, a later read, Commit or Close says so.
func (tx *Scratch) Commit() error {
	b := tx.backend
	if err := b.await(); err != nil {
		return err
	}
	changes, err := appendChanges(nil, tx.Tx)
	if err != nil {
		return err
	}
	if changes, b.err = b.setAside(changes); b.err == nil {
		b.written.addAll(changes)
		done := make(chan error, 1)
		b.writing = done
		go func() { done <- b.db.write(changes) }()
	}
	return b.err
}

// Close drops whatever was not committed, and returns the first failure to read or write.
func (tx *Scratch) Close() error {
	b := tx.backend
	err := cmp.Or(b.await(), tx.Err())
	b.snap.txn.Discard()
	for _, t := range b.unread {
		err = cmp.Or(err, t.remove())
	}
	return err
}

// A scratchBackend implements [state.Backend].
type scratchBackend struct {
	db      *DB
	snap    snapshot
	written keyFilter               // What Badger was given.
	read    map[string]bool         // By table.
	unread  map[string]*unreadTable // The others that have been written.
	writing chan error              // Gives the outcome of the commit under way; nil if there is none.
	err     error                   // Of a commit.
}

// tableOf returns the name of the table that a key or a prefix is in.
func tableOf(key []byte) []byte {
	name, _, _ := bytes.Cut(key, []byte("/"))
	return name
}

// setAside keeps the changes to tables that have not been read, and returns the others.
func (b *scratchBackend) setAside(changes []change) (others []change, err error) {
	for _, c := range changes {
		name := tableOf(c.key)
		if b.read[string(name)] {
			others = append(others, c)
			continue
		}
		t := b.unread[string(name)]
		if t == nil {
			if t, err = newUnreadTable(b.db.Dir); err != nil {
				return nil, err
			}
			b.unread[string(name)] = t
		}
		t.add(c)
	}
	for _, t := range b.unread {
		err = cmp.Or(err, t.flush())
	}
	return others, err
}

// willRead gives Badger what was set aside of a table, and all that follows.
func (b *scratchBackend) willRead(table []byte) {
	if b.read[string(table)] {
		return
	}
	b.read[string(table)] = true
	if t := b.unread[string(table)]; t != nil && b.await() == nil {
		delete(b.unread, string(table))
		b.err = t.drain(func(changes []change) error {
			b.written.addAll(changes)
			return b.db.write(changes)
		})
		b.err = errors.Join(b.err, t.remove())
		b.refresh()
	}
}

// await returns once the snapshot has all that Badger was given.
func (b *scratchBackend) await() error {
	if b.writing != nil {
		b.err, b.writing = <-b.writing, nil
		b.refresh()
	}
	return b.err
}

func (b *scratchBackend) refresh() {
	b.snap.txn.Discard()
	b.snap.txn = b.db.snapshot()
}

func (b *scratchBackend) Get(key []byte) ([]byte, error) {
	b.willRead(tableOf(key))
	if !b.written.mayHave(key) {
		return nil, b.err
	}
	if err := b.await(); err != nil {
		return nil, err
	}
	return b.snap.Get(key)
}

func (b *scratchBackend) Scan(r state.Range, yield func(key string, value []byte) bool) error {
	if r.Prefix == "" {
		for name := range b.unread {
			b.willRead([]byte(name))
		}
	}
	b.willRead(tableOf([]byte(r.Prefix)))
	if err := b.await(); err != nil {
		return err
	}
	// yield may be the first to read another table, which replaces the shared snapshot.
	own := snapshot{txn: b.db.snapshot(), damaged: b.db.damaged}
	defer own.txn.Discard()
	return own.Scan(r, yield)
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

func (f keyFilter) addAll(changes []change) {
	for _, c := range changes {
		word, bits := f.place(c.key)
		*word |= bits
	}
}

func (f keyFilter) mayHave(key []byte) bool {
	word, bits := f.place(key)
	return *word&bits == bits
}
