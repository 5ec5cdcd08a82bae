package proof_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/state"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func record(seq int) proof.Record {
	return proof.NewBlinder([]byte("salt")).Open(proof.Envelope{
		Stream: events.StreamMessages, Seq: uint64(seq), Subject: "keepword.log.3.msg.shop.welder",
		Time: time.Unix(1772442000, 120000000).UTC(), Kind: "DONE", Channel: "shop", CorrelationID: "j1",
	}, fmt.Appendf(nil, "\n{\"n\": %d}", seq))
}

func grown(size int) proof.Tree {
	tree := proof.Tree{Tx: state.New(nil), Stream: events.StreamMessages}
	for seq := 1; seq <= size; seq++ {
		tree.Append(record(seq).Hash())
	}
	return tree
}

func head(tree proof.Tree, size int64) proof.Head {
	return proof.Head{Stream: tree.Stream, ID: "ID", Size: size, Root: must(tree.Root(size))}
}

func newKey() string { return must(proof.NewKey(rand.Reader)) }

// Signed trees rest on the leaf's text, so it is spelt out here.
func TestTheLeafFormat(t *testing.T) {
	r := record(7).Closed()
	text := fmt.Sprintf("keepword leaf 1\nMESSAGES 7 keepword%%2Elog%%2E3%%2Emsg%%2Eshop%%2Ewelder 1772442000120000000 DONE shop j1 0 false\n%x\n", r.Digest)
	if r.Hash() != tlog.RecordHash([]byte(text)) || r.Hash() != record(7).Hash() {
		t.Error("the leaf has changed")
	}
}

// The tiles and the frontier agree with tlog's own storage, at every small size
// and across the edges of a tile.
func TestTreesAreRFC6962(t *testing.T) {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	tree, frontier := grown(0), new(proof.Frontier)
	for n := range int64(256*256 + 300) {
		leaf := tlog.RecordHash(fmt.Append(nil, n))
		stored = append(stored, must(tlog.StoredHashesForRecordHash(n, leaf, reader))...)
		tree.Append(leaf)
		frontier.Append(leaf)
		if n > 600 && n%256 > 1 && n < 256*256-5 {
			continue
		}
		if want := must(tlog.TreeHash(n+1, reader)); must(tree.Root(n+1)) != want || frontier.Root() != want {
			t.Fatalf("the roots differ at size %d", n+1)
		}
	}
}

func TestCheckpointsOpenWithTheNotePackageAlone(t *testing.T) {
	keys, h := must(proof.ParseKeyring(newKey())), head(grown(5), 5)
	c := must(keys.Sign(events.Checkpoint{}, []proof.Head{h}))
	n, err := note.Open([]byte(c.Notes[0]), note.VerifierList(must(note.NewVerifier(keys.Public()))))
	if err != nil || n.Text != "keepword/MESSAGES/ID\n5\n"+h.Root.String()+"\n" {
		t.Errorf("got %+v, %v", n, err)
	}
}

func TestTrustFollowsHandoversForwardOnly(t *testing.T) {
	first, second, heads := newKey(), newKey(), []proof.Head{head(grown(1), 1)}
	old, next := must(proof.ParseKeyring(first)), must(proof.ParseKeyring(first+","+second))
	before := must(old.Sign(events.Checkpoint{}, heads))
	after := must(next.Sign(must(next.Sign(before, heads)), heads))
	if _, err := proof.Open(after, old.Public()); err != nil || len(after.Handovers) != 1 {
		t.Errorf("after a handover: %v, %d handovers", err, len(after.Handovers))
	}
	if _, err := proof.Open(before, next.Public()); !errors.Is(err, proof.ErrOtherKey) {
		t.Errorf("a new key vouches for an old one: %v", err)
	}
	if _, err := must(proof.ParseKeyring(second)).Sign(before, heads); err == nil {
		t.Error("a stranger's key signs on")
	}
	lost := must(must(proof.ParseKeyring(old.Public()+" "+second)).Sign(before, heads))
	if _, err := proof.Open(lost, old.Public()); !errors.Is(err, proof.ErrOtherKey) {
		t.Errorf("a key that was lost hands over: %v", err)
	}
	if _, err := proof.ParseKeyring(first[:len(first)-4]); err == nil || strings.Contains(err.Error(), first[30:40]) {
		t.Errorf("a damaged key gives %v", err)
	}
}

func TestOnlyGrowthExtends(t *testing.T) {
	tree, fork := grown(20), grown(4)
	for seq := 100; fork.Size() < 20; seq++ {
		fork.Append(record(seq).Hash())
	}
	for size := int64(1); size <= 20; size++ {
		if err := head(tree, 20).Extends(head(tree, size), proof.PathOf(must(tlog.ProveTree(20, size, tree)))); err != nil {
			t.Errorf("from %d: %v", size, err)
		}
		if err := head(fork, 20).Extends(head(tree, size), proof.PathOf(must(tlog.ProveTree(20, size, fork)))); (err != nil) != (size > 4) {
			t.Errorf("a fork after 4, from %d: %v", size, err)
		}
	}
	if head(tree, 5).Extends(head(tree, 6), nil) == nil {
		t.Error("a shorter tree extends a longer")
	}
}

func receipt(keys proof.Keyring, last events.Checkpoint, tree proof.Tree, records ...proof.Record) []byte {
	h := head(tree, tree.Size())
	c := must(keys.Sign(last, []proof.Head{h}))
	return must(json.Marshal(must(proof.NewReceipt(records, c, proof.Heads{h.Stream: h}, func(string) proof.Tree { return tree }))))
}

func TestEveryByteOfAReceiptCounts(t *testing.T) {
	first := newKey()
	old, keys := must(proof.ParseKeyring(first)), must(proof.ParseKeyring(first+" "+newKey()))
	text := receipt(keys, events.Checkpoint{Key: old.Public()}, grown(11), record(3), record(8).Closed())
	for _, trusted := range []string{old.Public(), keys.Public()} {
		must(proof.OpenReceipt(text, trusted))
	}
	for i := range text {
		for _, flip := range []byte{0x01, 0x02, 0x20} {
			text[i] ^= flip
			if _, err := proof.OpenReceipt(text, keys.Public()); err == nil {
				t.Errorf("it holds with byte %d changed: …%s…", i, text[max(0, i-20):min(len(text), i+20)])
			}
			text[i] ^= flip
		}
	}
}

// The largest receipt has six records, from three streams.
func TestAReceiptIsSmallAtAMillionRecords(t *testing.T) {
	const size = 1_000_000
	tree := grown(6)
	for tree.Size() < size {
		tree.Append(tlog.Hash{})
	}
	keys := must(proof.ParseKeyring(newKey()))
	var records []proof.Record
	content := 0
	for seq := range 6 {
		records, content = append(records, record(seq+1)), content+len(record(seq+1).Text)
	}
	text := receipt(keys, events.Checkpoint{}, tree, records...)
	otherNotes := 2 * len(must(proof.OpenReceipt(text, keys.Public())).Checkpoint.Notes[0])
	if overhead := len(text) - content + otherNotes; overhead >= 8<<10 {
		t.Errorf("it is %d bytes beside its content", overhead)
	} else {
		t.Logf("%d bytes beside its content", overhead)
	}
}
