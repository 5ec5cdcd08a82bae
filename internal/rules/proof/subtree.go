package proof

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A Subtree stands for some records by their hash alone. Their count is a power of
// two, and as many records come before them as some multiple of that.
type Subtree struct {
	First uint64    `json:"first"` // A sequence.
	Count uint64    `json:"count"`
	Hash  tlog.Hash `json:"hash"`
}

// Last returns the last sequence that it stands for.
func (s Subtree) Last() uint64 { return s.First + s.Count - 1 }

// WellFormed reports whether a tree could have such a part.
func (s Subtree) WellFormed() bool {
	return bits.OnesCount64(s.Count) == 1 && s.First > 0 && (s.First-1)%s.Count == 0 && max(s.First, s.Count) < 1<<60
}

// A Hasher returns the hash of the subtree with a first sequence and a count.
type Hasher func(first, count uint64) (tlog.Hash, error)

// Cover returns the fewest subtrees that stand for the records from a sequence to the last
// of some others, and of which one ends at each of those. The ends must be in order.
func (hash Hasher) Cover(first uint64, ends ...uint64) (cover []Subtree, _ error) {
	for _, last := range ends {
		for first <= last {
			s := Subtree{First: first, Count: 1 << min(bits.TrailingZeros64(first-1), bits.Len64(last-first+1)-1)}
			var err error
			if s.Hash, err = hash(s.First, s.Count); err != nil {
				return nil, err
			}
			cover, first = append(cover, s), first+s.Count
		}
	}
	return cover, nil
}

// halves finds a subtree's hash from those of its halves.
func (hash Hasher) halves(first, count uint64) (tlog.Hash, error) {
	left, err1 := hash(first, count/2)
	right, err2 := hash(first+count/2, count/2)
	return tlog.NodeHash(left, right), cmp.Or(err1, err2)
}

// ErrTooCoarse says that a hash lies within a subtree that is known only whole.
var ErrTooCoarse = errors.New("its hash was not kept")

// Subtrees are some in order, with no gap between them.
type Subtrees []Subtree

// Hash is the [Hasher] of all that can be put together from them.
func (all Subtrees) Hash(first, count uint64) (tlog.Hash, error) {
	i, found := slices.BinarySearchFunc(all, first, func(s Subtree, first uint64) int { return cmp.Compare(s.First, first) })
	switch {
	case !found || all[i].Count > count:
		return tlog.Hash{}, fmt.Errorf("record %d: %w", first, ErrTooCoarse)
	case all[i].Count == count:
		return all[i].Hash, nil
	}
	return Hasher(all.Hash).halves(first, count)
}

// Pack returns each as the logarithm of its count, in one byte, and then its hash.
func (all Subtrees) Pack() (packed []byte) {
	for _, s := range all {
		packed = append(append(packed, byte(bits.TrailingZeros64(s.Count))), s.Hash[:]...)
	}
	return packed
}

// UnpackSubtrees undoes [Subtrees.Pack], given where they begin.
func UnpackSubtrees(first uint64, packed []byte) (all Subtrees, _ error) {
	for one := range slices.Chunk(packed, 1+tlog.HashSize) {
		s := Subtree{First: first, Count: 1 << one[0]}
		if copy(s.Hash[:], one[1:]) < tlog.HashSize || !s.WellFormed() {
			return nil, errors.New("the hashes of what is forgotten are damaged")
		}
		all, first = append(all, s), first+s.Count
	}
	return all, nil
}
