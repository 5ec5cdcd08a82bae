package replay

import (
	"fmt"

	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/state"
)

// A tree holds one stream's records, as they pass, to every checkpoint of it.
type tree struct {
	*run
	stream     string
	frontier   proof.Frontier
	id         string
	largest    int64   // The size of the largest checkpoint.
	good       int64   // That of the largest that has been matched.
	next       int64   // That of the next to match; 0 until it is looked up.
	hashed     int64   // How many records there have been only hashes for.
	signed     int64   // How many of the others are within good.
	passedOver []int64 // The sizes of the checkpoints that end within a hash.
	broken     bool    // Past its first fault a tree tells nothing more.
}

func (t *tree) fail(kind string, seq int64, format string, args ...any) {
	if !t.broken {
		t.Faults = append(t.Faults, Fault{kind, t.stream, uint64(seq), fmt.Sprintf(format, args...)})
	}
	t.broken = true
}

// expect notes what a checkpoint says of the stream.
func (t *tree) expect(h proof.Head) {
	if t.id != "" && t.id != h.ID {
		t.fail(Remade, 0, "%s was deleted and made again: checkpoints name both %s and %s", t.stream, t.id, h.ID)
	}
	t.id, t.largest = h.ID, max(t.largest, h.Size)
	signed.Put(t.index.Tx, state.Key(t.stream, state.Num(uint64(h.Size)), h.Root.String()), h)
}

func (t *tree) add(leaf proof.Record) {
	t.append(proof.Subtree{First: leaf.Seq, Count: 1, Hash: leaf.Hash()})
}

func (t *tree) addHashes(s proof.Subtree) {
	if !t.mayBeHashed(t.stream, s.First, s.Last()) {
		t.fail(Hidden, int64(s.First), "the bundle has only a hash for records %d to %d of %s, which it claims to select", s.First, s.Last(), t.stream)
	}
	t.hashed, t.Hashed = t.hashed+int64(s.Count), t.Hashed+s.Count
	t.append(s)
}

func (t *tree) append(s proof.Subtree) {
	before := t.frontier.Size
	if int64(s.First) != before+1 {
		t.fail(Missing, before+1, "record %d of %s is missing, and no redaction accounts for it", before+1, t.stream)
		s.Count = 1 // It may not fit there.
	}
	t.frontier.AppendSubtree(s)
	if t.broken || t.frontier.Size < t.next || t.frontier.Size > t.largest {
		return
	}
	matched := false
	for _, h := range signed.Scan(t.index.Tx, state.Range{Prefix: state.Key(t.stream, ""), After: state.Num(uint64(before + 1))}) {
		t.next = h.Size
		if h.Size > t.frontier.Size {
			break
		}
		if h.Size < t.frontier.Size {
			t.passedOver = append(t.passedOver, h.Size)
			continue
		}
		if matched = h.Root == t.frontier.Root(); !matched {
			t.fail(Altered, t.good+1, "%s is not what was signed, somewhere in records %d to %d", t.stream, t.good+1, h.Size)
			return
		}
	}
	if matched {
		t.good, t.signed = t.frontier.Size, t.frontier.Size-t.hashed
	}
}

func (t *tree) finish() {
	t.Signed += uint64(t.signed)
	if t.largest > t.frontier.Size {
		t.fail(CutOff, t.frontier.Size+1, "%s has %d records, but %d were signed: its tail was cut off, or an older backup put back",
			t.stream, t.frontier.Size, t.largest)
	}
}
