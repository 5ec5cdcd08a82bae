package inbox

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/keepword/keepword/internal/state"
)

// A Position is a place in one box. One record can cause any number of deliveries,
// and Delivery names one of them; without it, the position is past them all.
type Position struct {
	Seq      uint64 `json:"seq"`
	Delivery string `json:"slip,omitzero"` // The keys are as the first release sends them.
}

func (p Position) key() string { return state.Num(p.Seq) + cmp.Or(p.Delivery, "~") }

// The boxes. The ledger's counts in REFUSALS, and the others in MESSAGES.
const (
	Tracker = iota
	Attestor
	Ledger
	// Ahead is the tracker's box again, for a reader who has gone on without some partitions.
	Ahead
	boxes
)

// Partitions is a set of partitions, each as one bit.
type Partitions uint16

// AnyPartition is where a delivery is from if that is not known.
const AnyPartition = ^Partitions(0)

// A Cursor is a position in each box, so a stage that is down or behind holds
// up no other, and nothing of its own is skipped. As text it is such as
// "41.38~false_done-38.7", or "41.38.7.55.32" while it is ahead.
type Cursor struct {
	At [boxes]Position
	// Behind are the partitions that the reader went on without, if any. Of the
	// others, it has had the tracker's deliveries up to At[Ahead].
	Behind Partitions
}

// GoAhead notes that the reader, which has read all up to a position, goes on without
// some partitions that it does not need. It returns where to go on from.
func (c *Cursor) GoAhead(read Position, behind Partitions) Position {
	c.Behind = cmp.Or(c.Behind, behind)
	if c.At[Ahead].key() > read.key() {
		return c.At[Ahead]
	}
	return read
}

// Needs returns the partitions that the reader is ahead in, and so cannot go on without.
func (c Cursor) Needs() Partitions {
	if c.Behind == 0 {
		return 0
	}
	return ^c.Behind
}

// WasAheadOf reports whether the reader has had a delivery, unless that is from a partition that was behind.
func (c Cursor) WasAheadOf(d Delivery) bool {
	return c.Behind != 0 && d.Position().key() <= c.At[Ahead].key()
}

func (c Cursor) String() string {
	parts := make([]string, boxes)
	for box, p := range c.At {
		parts[box] = strings.TrimSuffix(strconv.FormatUint(p.Seq, 10)+"~"+p.Delivery, "~")
	}
	if c.Behind == 0 || c.At[Ahead].key() <= c.At[Tracker].key() {
		return strings.Join(parts[:Ahead], ".")
	}
	return strings.Join(append(parts, strconv.Itoa(int(c.Behind))), ".")
}

var errCursor = errors.New(`must be the "next" of an earlier page, or "now"`)

// ParseCursor undoes [Cursor.String]. The empty text is the beginning.
func ParseCursor(text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	parts := strings.Split(text, ".")
	if len(parts) != Ahead && len(parts) != boxes+1 || len(text) > 256 {
		return c, errCursor
	}
	if len(parts) > boxes {
		behind, err := strconv.ParseUint(parts[boxes], 10, 16)
		if err != nil {
			return c, errCursor
		}
		c.Behind, parts = Partitions(behind), parts[:boxes]
	}
	for box, part := range parts {
		part, c.At[box].Delivery, _ = strings.Cut(part, "~")
		if c.At[box].Seq, err = strconv.ParseUint(part, 10, 64); err != nil {
			return c, errCursor
		}
	}
	return c, nil
}

// Batches holds what each box gave for one read.
type Batches [boxes]Batch

// Merge yields the deliveries by time, each box's in its own order. It moves c past
// each delivery that the loop goes on from, so after a break c is before that delivery.
func (b Batches) Merge(c *Cursor) iter.Seq[Delivery] {
	return func(yield func(Delivery) bool) {
		for {
			first := -1
			for box, batch := range b {
				if len(batch.Deliveries) == 0 {
					c.At[box] = batch.Next
				} else if first < 0 || batch.Deliveries[0].Time.Before(b[first].Deliveries[0].Time) {
					first = box
				}
			}
			if first < 0 || !yield(b[first].Deliveries[0]) {
				return
			}
			c.At[first], b[first].Deliveries = b[first].Deliveries[0].Position(), b[first].Deliveries[1:]
		}
	}
}

// HasDeliveries reports whether any batch has one.
func (b Batches) HasDeliveries() bool {
	return slices.ContainsFunc(b[:], func(batch Batch) bool { return len(batch.Deliveries) > 0 })
}
