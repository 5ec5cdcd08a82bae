package state

import "slices"

// sweptAtOnce is how many rows one step of a [Sweeper] looks at.
const sweptAtOnce = 1000

// A Sweep says which saved rows of one table or series are to go.
type Sweep struct {
	table string
	of    portable
	// revise returns what is left of a row, which is nil if nothing is.
	revise func(tx *Tx, savedKey string, saved []byte) (left []byte, changed bool)
}

// Sweep returns the sweep of the rows for which drop is true, given their spelt keys.
// It may change other rows, and delete the one in hand itself.
func (t Table[K, V]) Sweep(drop func(tx *Tx, key string, v V) bool) Sweep {
	return Sweep{t.name, t.portable, func(tx *Tx, key string, saved []byte) ([]byte, bool) {
		return nil, drop(tx, key, t.unpack(tx, saved))
	}}
}

// Sweep returns the sweep of the values for which drop is true, given their spelt keys.
func (s Series[K, V]) Sweep(drop func(tx *Tx, key string, seq uint64, v V) bool) Sweep {
	return Sweep{s.name, s.portable, func(tx *Tx, savedKey string, saved []byte) ([]byte, bool) {
		key, _ := splitSaved(savedKey)
		span := s.unpack(tx, saved)
		left := slices.DeleteFunc(span, func(e entry[V]) bool { return drop(tx, key, e.Seq, e.Value) })
		if len(left) == 0 {
			return nil, true
		}
		return s.codec.Append(nil, &left), len(left) < len(span)
	}}
}

// A Sweeper makes some sweeps in order, a little at a time.
type Sweeper struct {
	Sweeps []Sweep
	// Spare, if set, selects rows that stay as they are, by the table and key of their [Row].
	Spare func(table, key string) bool

	after string // The last key that it looked at, in the first of Sweeps.
}

// Step goes on, and reports whether there is more to do. The Tx must have just been
// saved, and must be saved again before it is used.
func (s *Sweeper) Step(tx *Tx) (more bool) {
	if len(s.Sweeps) == 0 {
		return false
	}
	sweep, prefix := s.Sweeps[0], s.Sweeps[0].table+"/"
	var rows []rawRow
	err := tx.backend.Scan(Range{Prefix: prefix, After: s.after}, func(key string, saved []byte) bool {
		rows = append(rows, rawRow{[]byte(key), slices.Clone(saved)})
		return len(rows) < sweptAtOnce
	})
	if tx.err == nil {
		tx.err = err
	}
	for _, row := range rows {
		s.after = string(row.key[len(prefix):])
		if s.Spare != nil && s.Spare(sweep.table, sweep.of.rowKey(s.after)) {
			continue
		}
		if left, changed := sweep.revise(tx, s.after, row.value); changed {
			tx.overwrite(row.key, left)
		}
	}
	if len(rows) < sweptAtOnce {
		s.Sweeps, s.after = s.Sweeps[1:], ""
	}
	return len(s.Sweeps) > 0
}

// A rawRow is one as it is saved. With no value it is a deletion.
type rawRow struct{ key, value []byte }

// overwrite sets a row behind the back of its table.
func (tx *Tx) overwrite(key, value []byte) {
	tx.raw = append(tx.raw, rawRow{key, value})
	tx.changed++
}

// saveRaw passes those rows on, and drops what their tables hold, which may be out of date.
func (tx *Tx) saveRaw(write func(key, value []byte)) {
	for _, row := range tx.raw {
		write(row.key, row.value)
	}
	if len(tx.raw) > 0 {
		tx.raw = nil
		for slot, p := range tx.parts {
			if _, stays := p.(wholeSet); !stays {
				tx.parts[slot] = nil
			}
		}
	}
}

// A wholeSet is what a Tx holds of a [Set], which is costly to load and is never swept.
type wholeSet interface{ isWhole() }

func (*members[V]) isWhole() {}
