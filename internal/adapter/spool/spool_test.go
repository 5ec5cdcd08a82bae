package spool_test

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/keepword/keepword/internal/adapter/spool"
	"github.com/keepword/keepword/internal/testenv"
)

func TestItIsAStableSortInAnyMemory(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	testenv.Property(t, func(t *rapid.T) {
		s := spool.Sorter{Memory: rapid.IntRange(1, 1000).Draw(t, "memory")}
		defer s.Close()
		var got, want []spool.Record
		for i, key := range rapid.SliceOf(rapid.SampledFrom([]string{"", "a", "b", "c"})).Draw(t, "keys") {
			want = append(want, spool.Record{Key: key, Value: []byte(strconv.Itoa(i))})
			if err := s.Add(key, want[i].Value); err != nil {
				t.Fatal(err)
			}
		}
		for r, err := range s.All() {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, r)
		}
		slices.SortStableFunc(want, func(a, b spool.Record) int { return cmp.Compare(a.Key, b.Key) })
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}
