package inbox_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// However pages are cut, and whichever boxes fail to answer, a reader that keeps
// only the cursor's text gets each of its deliveries once, and no other.
func TestPagingLosesAndRepeatsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const last = 12
		mine := inbox.Addresses("me", events.Pools{Roles: []string{"x"}})
		var boxes [inbox.Ahead]*state.Tx
		var want, got []string
		for box := range boxes {
			boxes[box] = state.New(nil)
			for n := range rapid.IntRange(0, 20).Draw(t, "deliveries") {
				id := fmt.Sprintf("expired-%d-%d", box, n)
				to := rapid.SliceOfN(rapid.SampledFrom(append(mine, inbox.Agent("you"), inbox.Agent("me2"))), 1, 2).Draw(t, "to")
				inbox.File(boxes[box], inbox.Delivery{
					Seq: rapid.Uint64Range(1, last).Draw(t, "seq"), Time: time.Unix(rapid.Int64Range(0, 5).Draw(t, "time"), 0), Finding: &events.Finding{ID: id},
				}, to...)
				if slices.Contains(to, mine[0]) || slices.Contains(to, mine[1]) {
					want = append(want, id)
				}
			}
		}

		var text string
		read := func(through uint64, limit, room, down int) {
			cursor, err := inbox.ParseCursor(text)
			if err != nil {
				t.Fatal(err)
			}
			var batches inbox.Batches
			for box, tx := range boxes {
				batches[box].Next = cursor.At[box]
				if box != down {
					batches[box] = inbox.Read(tx, inbox.Span{Addresses: mine, After: cursor.At[box], Through: through, Limit: limit})
				}
			}
			for delivery := range batches.Merge(&cursor) {
				room--
				if room < 0 {
					break
				}
				got = append(got, delivery.Finding.ID)
			}
			text = cursor.String()
		}
		for range 15 {
			read(rapid.Uint64Range(0, last).Draw(t, "through"), rapid.IntRange(1, 4).Draw(t, "limit"),
				rapid.IntRange(0, 5).Draw(t, "room"), rapid.IntRange(-1, 2).Draw(t, "down"))
		}
		read(last, 100, 100, -1)
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("read %v, want %v", got, want)
		}
	})
}
