package proof

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/keepword/keepword/internal/state"
)

// A tree is kept as tiles of 256 hashes, each the bottom of eight levels. That
// is one row for 256 records, and a proof reads a handful.
const (
	tileHeight = 8
	tileWidth  = 1 << tileHeight
)

var (
	tiles      = state.NewTable[[]byte]("tile", tileID.key)
	sizes      = state.Named[int64]("size")       // By stream.
	beginnings = state.Named[uint64]("beginning") // Likewise.
)

type tileID struct {
	stream string
	level  int
	index  int64
}

func (t tileID) key() string {
	return state.Key(t.stream, state.Num(uint64(t.level)), state.Num(uint64(t.index)))
}

// A Tree is a stream's Merkle tree. Its leaf n is the record of sequence n+1.
type Tree struct {
	Tx     *state.Tx
	Stream string
	// Forgotten gives the hashes from before where the tree was begun, if that was late.
	Forgotten Hasher
}

// Begin makes an empty tree one whose first records are known only to Forgotten.
func (t Tree) Begin(after uint64) {
	beginnings.Put(t.Tx, t.Stream, after)
	sizes.Put(t.Tx, t.Stream, int64(after))
}

// Beginning returns what [Tree.Begin] was given.
func (t Tree) Beginning() uint64 {
	after, _ := beginnings.Get(t.Tx, t.Stream)
	return after
}

// Size returns how many leaves the tree has.
func (t Tree) Size() int64 {
	size, _ := sizes.Get(t.Tx, t.Stream)
	return size
}

// Append adds a leaf.
func (t Tree) Append(hash tlog.Hash) {
	n := t.Size()
	sizes.Put(t.Tx, t.Stream, n+1)
	for level := 0; ; level, n = level+1, n/tileWidth {
		id := tileID{t.Stream, level, n / tileWidth}
		tile, _ := tiles.Get(t.Tx, id)
		if tile == nil { // In a tree that was begun late, what this leaves blank is never read.
			tile = make([]byte, n%tileWidth*tlog.HashSize)
		}
		tile = append(tile, hash[:]...)
		tiles.Put(t.Tx, id, tile)
		if len(tile) < tileWidth*tlog.HashSize {
			return
		}
		var full Frontier
		for h := range slices.Chunk(tile, tlog.HashSize) {
			full.Append(tlog.Hash(h))
		}
		hash = full.Root()
	}
}

// ReadHashes implements [tlog.HashReader].
func (t Tree) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		level, n := tlog.SplitStoredHashIndex(index)
		var err error
		if hashes[i], err = t.Hash(uint64(n)<<level+1, 1<<level); err != nil {
			return nil, fmt.Errorf("read the tree of %s: %w", t.Stream, err)
		}
	}
	return hashes, nil
}

// Hash is the tree's [Hasher].
func (t Tree) Hash(first, count uint64) (tlog.Hash, error) {
	switch after := t.Beginning(); {
	case first+count-1 <= after:
		return t.Forgotten(first, count)
	case first <= after:
		return Hasher(t.Hash).halves(first, count)
	}
	index := tlog.StoredHashIndex(bits.TrailingZeros64(count), int64((first-1)/count))
	tile := tlog.TileForIndex(tileHeight, index)
	data, _ := tiles.Get(t.Tx, tileID{t.Stream, tile.L, tile.N})
	return tlog.HashFromTile(tile, data, index)
}

// Root returns the hash of the tree as it was at a size.
func (t Tree) Root(size int64) (tlog.Hash, error) {
	return tlog.TreeHash(size, t)
}

// A Frontier finds a tree's root from its leaves in order, keeping one hash for
// each level. The zero value is the empty tree.
type Frontier struct {
	Size   int64
	hashes []tlog.Hash // The roots of the perfect subtrees, largest first.
}

// Append adds a leaf.
func (f *Frontier) Append(hash tlog.Hash) { f.AppendSubtree(Subtree{Count: 1, Hash: hash}) }

// AppendSubtree adds the leaves of one that begins where the tree ends.
func (f *Frontier) AppendSubtree(s Subtree) {
	for n := uint64(f.Size) / s.Count; n&1 == 1; n >>= 1 {
		last := len(f.hashes) - 1
		s.Hash, f.hashes = tlog.NodeHash(f.hashes[last], s.Hash), f.hashes[:last]
	}
	f.hashes, f.Size = append(f.hashes, s.Hash), f.Size+int64(s.Count)
}

// Root returns the hash of the tree so far.
func (f *Frontier) Root() tlog.Hash {
	if f.Size == 0 {
		return sha256.Sum256(nil)
	}
	root := f.hashes[len(f.hashes)-1]
	for _, left := range slices.Backward(f.hashes[:len(f.hashes)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}

// A Path is an inclusion or consistency proof: its hashes, end to end.
type Path []byte

// PathOf joins the hashes of a proof.
func PathOf(hashes []tlog.Hash) (p Path) {
	for _, h := range hashes {
		p = append(p, h[:]...)
	}
	return p
}

// hashes splits p, and reports whether it is whole hashes.
func (p Path) hashes() (hashes []tlog.Hash, ok bool) {
	if len(p)%tlog.HashSize != 0 {
		return nil, false
	}
	for h := range slices.Chunk(p, tlog.HashSize) {
		hashes = append(hashes, tlog.Hash(h))
	}
	return hashes, true
}
