// Package state gives the rules typed, ordered tables without giving them a
// disk.
//
// A [Tx] holds changes in memory over an optional [Backend]. The live services
// put Badger beneath it and save its changes after each round; audit puts
// memory beneath it. The rules cannot tell which.
//
// A [Table], a [Series] and a [Set] hold no data, so each can be a package's
// variable. Its name must be unique in its store, and only one Tx may write a
// given row. Values are immutable once put, and are saved as [pack] writes them.
package state

// A Backend is saved state.
type Backend interface {
	// Get returns nil for a key that is absent.
	Get(key []byte) ([]byte, error)
	// Scan calls yield for each key in r, in order, until it returns false.
	// The value is valid only during the call.
	Scan(r Range, yield func(key string, value []byte) bool) error
}

const maxKeptBufferBytes = 1 << 20

// A Tx is state as one goroutine sees it. If its Backend fails, reads find
// nothing and Err reports why, so check Err before acting on a result.
type Tx struct {
	backend    Backend
	parts      []part // By slot; nil until it is used.
	changed    int
	omitted    []int    // The slots of those that it does not keep.
	resident   bool     // See [NewResident].
	cacheBytes int      // Of each table.
	key        []byte   // A buffer for one key.
	saveBuffer []byte   // Holds the packed rows of a save.
	raw        []rawRow // Loaded or swept since the last save.
	reads      *Reads   // Nil unless it is watched.
	err        error
}

// A part is what a Tx holds of one table, series or set.
type part interface {
	// save passes the changes on, and then has none.
	save(write func(key, value []byte))
}

// part returns the one in a slot, or nil before its first use.
func (tx *Tx) part(slot int) part {
	if slot < len(tx.parts) {
		return tx.parts[slot]
	}
	return nil
}

// hold puts a new part in its slot.
func hold[P part](tx *Tx, slot int, p P) P {
	for len(tx.parts) <= slot {
		tx.parts = append(tx.parts, nil)
	}
	tx.parts[slot] = p
	return p
}

// New returns a Tx over backend, which may be nil.
func New(backend Backend) *Tx { return NewCaching(backend, defaultCacheBytes) }

// NewCaching is [New] for a Tx that keeps about so many bytes of each table's saved rows.
func NewCaching(backend Backend, bytes int) *Tx { return &Tx{backend: backend, cacheBytes: bytes} }

// Err returns the first failure to read the Backend.
func (tx *Tx) Err() error { return tx.err }

// Unsaved returns about how many rows the next [Tx.Save] would write.
func (tx *Tx) Unsaved() int { return tx.changed }

// Save passes each changed row to write, with a nil value for a deletion. The
// bytes are good until the next Save, and the Backend must show those writes
// when it is next read. After an error they must be dropped, and tx too.
func (tx *Tx) Save(write func(key, value []byte)) error {
	tx.saveBuffer = tx.saveBuffer[:0]
	if cap(tx.saveBuffer) > maxKeptBufferBytes {
		tx.saveBuffer = nil
	}
	for _, p := range tx.parts {
		if p != nil {
			p.save(write)
		}
	}
	tx.saveRaw(write)
	tx.changed = 0
	return tx.err
}
