package store

import (
	"maps"
	"slices"

	"github.com/keepword/keepword/internal/state"
)

// Detach moves the changes so far to a new Tx, which another goroutine may add to, commit and
// close. tx goes on meanwhile, and still reads them. Once that commit has succeeded, call
// [Tx.Refresh] before tx is detached or committed again; if it fails, tx is good only for closing.
func (tx *Tx) Detach() (*Tx, error) {
	changes, err := appendChanges(nil, tx.Tx)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, c := range changes {
		size += len(c.key) + len(c.value)
	}
	buffer := make([]byte, 0, size) // tx will use its own again.
	keep := func(text []byte) []byte {
		buffer = append(buffer, text...)
		return buffer[len(buffer)-len(text) : len(buffer) : len(buffer)]
	}
	for i := range changes {
		c := &changes[i]
		if c.key = keep(c.key); c.value != nil {
			c.value = keep(c.value)
		}
	}
	tx.snap.detached = detached{changes: changes}
	other := tx.db.Begin()
	other.inherited = slices.Clip(changes)
	return other, nil
}

// detached are changes that a snapshot lacks, and shows all the same.
type detached struct {
	changes []change
	byKey   map[string][]byte // From the first read on.
	keys    []string          // In order, from the first scan on.
}

func (d *detached) index() map[string][]byte {
	if d.byKey == nil && len(d.changes) > 0 {
		d.byKey = make(map[string][]byte, len(d.changes))
		for _, c := range d.changes {
			d.byKey[string(c.key)] = c.value
		}
	}
	return d.byKey
}

// within returns the changed keys of a range, from least to greatest.
func (d *detached) within(r state.Range) []string {
	if d.keys == nil && len(d.changes) > 0 {
		d.keys = slices.Sorted(maps.Keys(d.index()))
	}
	from, to := r.Prefix, r.Prefix+"\xff"
	switch {
	case r.After == "":
	case r.Reverse:
		to = r.Start()
	default:
		from = r.Start() + "\x00"
	}
	first, _ := slices.BinarySearch(d.keys, from)
	n, _ := slices.BinarySearch(d.keys[first:], to)
	return d.keys[first : first+n]
}

// Scan merges the detached changes with the saved rows.
func (s *snapshot) Scan(r state.Range, yield func(key string, value []byte) bool) error {
	changed, going := s.detached.within(r), true
	next := func() string {
		if r.Reverse {
			return changed[len(changed)-1]
		}
		return changed[0]
	}
	yieldChange := func() {
		value := s.detached.byKey[next()]
		going = value == nil || yield(next(), value)
		if r.Reverse {
			changed = changed[:len(changed)-1]
		} else {
			changed = changed[1:]
		}
	}
	err := s.scanSaved(r, func(key string, value []byte) bool {
		for going && len(changed) > 0 && next() != key && (next() < key) != r.Reverse {
			yieldChange()
		}
		switch {
		case !going:
		case len(changed) > 0 && next() == key:
			yieldChange()
		default:
			going = yield(key, value)
		}
		return going
	})
	for err == nil && going && len(changed) > 0 {
		yieldChange()
	}
	return err
}
