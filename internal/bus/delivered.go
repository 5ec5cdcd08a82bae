package bus

import (
	"bytes"
	"context"
	"sync"
)

// maxDeliveredBytes bounds what a stream keeps for [Stream.TakeDelivered].
const maxDeliveredBytes = 24 << 20

// delivered holds what the server has sent to the newest reader of a whole stream, for one
// other that would otherwise have it all sent again.
type delivered struct {
	mu      sync.Mutex // Guards the rest.
	wanted  bool       // Somebody takes records.
	reader  int        // Counts the readers.
	records []Record   // In order, and perhaps with gaps.
	bytes   int
}

// newReader drops what is held, and returns what a new reader calls with each record.
func (d *delivered) newReader() (keep func(Record)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reader, d.records, d.bytes = d.reader+1, nil, 0
	reader := d.reader
	return func(r Record) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.wanted && d.reader == reader && d.bytes < maxDeliveredBytes {
			d.records, d.bytes = append(d.records, r), d.bytes+r.Cost()
		}
	}
}

// take drops the records up to one sequence, and returns those from another to the first gap.
func (d *delivered) take(from, to uint64) (taken []Record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	all := d.records
	n := 0
	for taken = all[:0]; n < len(all) && all[n].Seq <= to; n++ {
		d.bytes -= all[n].Cost()
		if all[n].Seq == from+uint64(len(taken)) {
			taken = append(taken, all[n])
		}
	}
	d.wanted, d.records = true, append(make([]Record, 0, len(all)), all[n:]...)
	return taken
}

// TakeDelivered returns the first of the records from one sequence to another, as far as
// [Stream.Follow] has delivered them since an earlier call. They must not be changed, and may
// have been erased since. Each is given only once, so a process should have one caller.
func (s *Stream) TakeDelivered(ctx context.Context, from, to uint64) []Record {
	taken := s.delivered.take(from, to)
	if len(taken) == 0 {
		return nil
	}
	// A record can be delivered before it is on disk, and a power cut then gives its sequence
	// to another. No reader outlives its server, so if the last is still there, all are.
	last := taken[len(taken)-1]
	if stored, err := s.Get(ctx, last.Seq); err != nil || !stored.Time.Equal(last.Time) || !bytes.Equal(stored.Data, last.Data) {
		return nil
	}
	return taken
}
