package listing_test

import (
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/testenv"
)

func TestMergedPagesGiveEveryRowOnce(t *testing.T) {
	table := state.Named[uint64]("n")
	testenv.Property(t, func(t *rapid.T) {
		stages := []*state.Tx{state.New(nil), state.New(nil), state.New(nil)}
		var want []uint64
		for n := range rapid.Uint64Range(0, 60).Draw(t, "rows") {
			table.Put(stages[rapid.IntRange(0, 2).Draw(t, "stage")], state.Num(n), n)
			if n%3 != 0 {
				want = append(want, n)
			}
		}
		f := listing.Filter{Limit: rapid.IntRange(1, 10).Draw(t, "limit"), Newest: rapid.Bool().Draw(t, "newest")}
		if f.Newest {
			slices.Reverse(want)
		}
		var got []uint64
		for n, err := range listing.All(t.Context(), f, func(_ context.Context, f listing.Filter) (listing.Page[uint64], error) {
			var pages []listing.Page[uint64]
			for _, tx := range stages {
				rows := table.Scan(tx, state.Range{After: f.After, Reverse: f.Newest})
				pages = append(pages, listing.Take(rows, f, func(n uint64) bool { return n%3 != 0 }))
			}
			page := listing.Merge(f, state.Num, pages...)
			if len(page.Rows) > f.Limit {
				t.Fatalf("a page has %d rows", len(page.Rows))
			}
			return page, nil
		}) {
			got = append(got, n)
			if err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
