package proof

import (
	"crypto/sha256"
	"fmt"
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
	tiles = state.NewTable[[]byte]("tile", tileID.key)
	sizes = state.Named[int64]("size") // By stream.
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
		tile := tlog.TileForIndex(tileHeight, index)
		data, _ := tiles.Get(t.Tx, tileID{t.Stream, tile.L, tile.N})
		var err error
		if hashes[i], err = tlog.HashFromTile(tile, data, index); err != nil {
			return nil, fmt.Errorf("read the tree of %s: %w", t.Stream, err)
		}
	}
	return hashes, nil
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
func (f *Frontier) Append(hash tlog.Hash) {
	for n := f.Size; n&1 == 1; n >>= 1 {
		last := len(f.hashes) - 1
		hash, f.hashes = tlog.NodeHash(f.hashes[last], hash), f.hashes[:last]
	}
	f.hashes, f.Size = append(f.hashes, hash), f.Size+1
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
