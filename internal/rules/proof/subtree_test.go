package proof_test

import (
	"errors"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/state"
)

func TestATreeThatBeginsLateProvesWhatTheWholeDoes(t *testing.T) {
	const size = 700
	leaf := func(n uint64) tlog.Hash { return tlog.RecordHash([]byte(state.Num(n))) }
	whole := proof.Tree{Tx: state.New(nil)}
	for n := range uint64(size) {
		whole.Append(leaf(n))
	}
	for _, forgotten := range []uint64{1, 2, 3, 100, 255, 256, 257, 511, 512, 600, size} {
		signed := (forgotten + 2) / 3 // The size of a checkpoint within it.
		kept, err1 := proof.Hasher(whole.Hash).Cover(1, signed, forgotten)
		unpacked, err2 := proof.UnpackSubtrees(1, proof.Subtrees(kept).Pack())
		if err := errors.Join(err1, err2); err != nil {
			t.Fatal(err)
		}
		late := proof.Tree{Tx: state.New(nil), Forgotten: unpacked.Hash}
		late.Begin(forgotten)
		var frontier proof.Frontier
		for _, s := range unpacked {
			frontier.AppendSubtree(s)
		}
		for n := forgotten; n < size; n++ {
			late.Append(leaf(n))
			frontier.Append(leaf(n))
		}
		want, _ := whole.Root(size)
		if got, err := late.Root(size); err != nil || got != want || frontier.Root() != want {
			t.Errorf("after %d the root differs: %v", forgotten, err)
		}
		for _, old := range []uint64{signed, forgotten, min(forgotten+1, size), size} {
			want, _ := tlog.ProveTree(size, int64(old), whole)
			if got, err := tlog.ProveTree(size, int64(old), late); err != nil || !slices.Equal(got, want) {
				t.Errorf("after %d the growth from %d differs: %v", forgotten, old, err)
			}
		}
		if _, err := tlog.ProveRecord(size, 1, late); forgotten > 10 && !errors.Is(err, proof.ErrTooCoarse) {
			t.Errorf("after %d a forgotten record gives %v", forgotten, err)
		}
	}
}
