package calls

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// Channels in three partitions fall behind and catch up at random, while a reader pages through its inbox.
func TestReadingAheadOfAPartitionLosesAndRepeatsNothing(t *testing.T) {
	byPartition := map[inbox.Partitions]string{}
	for n := 0; len(byPartition) < 3; n++ {
		byPartition[partitionOf(fmt.Sprint(n))] = fmt.Sprint(n)
	}
	channels, me := slices.Sorted(maps.Values(byPartition)), inbox.Agent("me")

	rapid.Check(t, func(t *rapid.T) {
		tx, end, after := state.New(nil), uint64(0), ""
		unfiled, want, got := map[string][]inbox.Delivery{}, map[string][]string{}, map[string][]string{}
		file := func(channel string, n int) {
			for _, d := range unfiled[channel][:n] {
				inbox.File(tx, d, me)
			}
			unfiled[channel] = unfiled[channel][n:]
		}
		readPage := func(limit int) {
			at := reach{end: end, whole: end}
			for channel, waiting := range unfiled {
				if len(waiting) > 0 {
					at.behind, at.whole = at.behind|partitionOf(channel), min(at.whole, waiting[0].Seq-1)
				}
			}
			cursor, err := inbox.ParseCursor(after)
			if err != nil {
				t.Fatal(err)
			}
			if cursor.Needs()&at.behind != 0 {
				return // The call would wait.
			}
			r, batches := reader{addresses: []inbox.Address{me}, cursor: cursor, limit: limit}, inbox.Batches{}
			for box := range batches {
				batches[box].Next = cursor.At[box]
			}
			r.readTracker(tx, at, &batches)
			for d := range batches.Merge(&r.cursor) {
				got[d.Finding.Channel] = append(got[d.Finding.Channel], d.Finding.ID)
			}
			after = r.cursor.String()
		}

		t.Repeat(map[string]func(*rapid.T){
			"store": func(t *rapid.T) {
				end++
				channel := rapid.SampledFrom(channels).Draw(t, "channel")
				for n := range rapid.IntRange(1, 3).Draw(t, "findings") {
					f := &events.Finding{ID: fmt.Sprint("expired-", end, "-", n), Ref: events.Ref{Channel: channel}}
					unfiled[channel], want[channel] = append(unfiled[channel], inbox.Delivery{Seq: end, Finding: f}), append(want[channel], f.ID)
				}
			},
			"decide": func(t *rapid.T) {
				channel := rapid.SampledFrom(channels).Draw(t, "channel")
				file(channel, rapid.IntRange(0, len(unfiled[channel])).Draw(t, "deliveries"))
			},
			"read": func(t *rapid.T) { readPage(rapid.IntRange(1, 4).Draw(t, "limit")) },
		})
		for _, channel := range channels {
			file(channel, len(unfiled[channel]))
		}
		for range end + 1 {
			readPage(3)
		}
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
