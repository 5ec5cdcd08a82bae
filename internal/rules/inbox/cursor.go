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

// The boxes. The first two count in MESSAGES, and the ledger's in REFUSALS.
const (
	Tracker = iota
	Attestor
	Ledger
	boxes
)

// A Cursor is a position in each box, so a stage that is down or behind holds
// up no other, and nothing of its own is skipped. As text it is such as
// "41.38~false_done-38.7".
type Cursor [boxes]Position

func (c Cursor) String() string {
	parts := make([]string, boxes)
	for box, p := range c {
		parts[box] = strings.TrimSuffix(strconv.FormatUint(p.Seq, 10)+"~"+p.Delivery, "~")
	}
	return strings.Join(parts, ".")
}

var errCursor = errors.New(`must be the "next" of an earlier page, or "now"`)

// ParseCursor undoes [Cursor.String]. The empty text is the beginning.
func ParseCursor(text string) (c Cursor, err error) {
	if text == "" {
		return c, nil
	}
	parts := strings.Split(text, ".")
	if len(parts) != boxes || len(text) > 256 {
		return c, errCursor
	}
	for box, part := range parts {
		part, c[box].Delivery, _ = strings.Cut(part, "~")
		if c[box].Seq, err = strconv.ParseUint(part, 10, 64); err != nil {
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
					c[box] = batch.Next
				} else if first < 0 || batch.Deliveries[0].Time.Before(b[first].Deliveries[0].Time) {
					first = box
				}
			}
			if first < 0 || !yield(b[first].Deliveries[0]) {
				return
			}
			c[first], b[first].Deliveries = b[first].Deliveries[0].Position(), b[first].Deliveries[1:]
		}
	}
}

// HasDeliveries reports whether any batch has one.
func (b Batches) HasDeliveries() bool {
	return slices.ContainsFunc(b[:], func(batch Batch) bool { return len(batch.Deliveries) > 0 })
}
