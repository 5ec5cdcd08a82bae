package format

import (
	"bufio"
	"bytes"
	"compress/flate"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// MaxSegmentEntries bounds a segment of entries that compress to nearly nothing.
const MaxSegmentEntries = 128

const typicalEntries = 20

// A segment's payload is DEFLATE over lines of JSON: this preamble, and then
// the records. Their hashes would not compress, so they are left empty; a
// reader computes them from Base and must arrive at Head. A redacted record
// keeps its own hash, which cannot be computed.
type preamble struct {
	Agent string `json:"agent"`
	Base  string `json:"base"`
	Head  string `json:"head"`
}

// Pack divides records, of which the first has the ledger index first, into
// segments. Each takes as many as fit one memory, or else a single record that
// needs several. It refuses records that do not form a chain.
func (k *Key) Pack(agent string, first int, records []refusal.Record, id ID) ([]Document, error) {
	lines, err := encodeRecords(first, records)
	if err != nil {
		return nil, fmt.Errorf("pack the ledger of %q: %w", agent, err)
	}
	var segments []Document
	for n := typicalEntries; len(records) > 0; {
		var payload []byte
		n, payload = mostThatFit(n, min(len(records), MaxSegmentEntries), func(n, limit int) []byte {
			opening, _ := json.Marshal(preamble{agent, records[0].Entry.PrevHash, records[n-1].Entry.Hash})
			return deflate(opening, lines[:n], limit)
		})
		segments = append(segments, Document{
			Name:    Name{KindSegment, k.Owner(agent), first, first + n, id},
			Agent:   agent,
			Base:    Head{first, records[0].Entry.PrevHash},
			Head:    Head{first + n, records[n-1].Entry.Hash},
			payload: payload,
		})
		first, records, lines = first+n, records[n:], lines[n:]
	}
	return segments, nil
}

// mostThatFit returns the greatest count up to most whose payload fits one
// memory, or else 1, and that payload. Every try compresses that many records,
// so the search works outwards from a guess.
func mostThatFit(guess, most int, build func(n, limit int) []byte) (fits int, payload []byte) {
	tooMany := most + 1
	for n, step := min(guess, most), 1; tooMany-fits > 1; step *= 2 {
		if p := build(n, sealedPerPart); p != nil {
			fits, payload, n = n, p, n+step
		} else {
			tooMany, n = n, n-step
		}
		if n <= fits || n >= tooMany {
			n = (fits + tooMany) / 2
		}
	}
	if fits == 0 {
		return 1, build(1, math.MaxInt)
	}
	return fits, payload
}

func encodeRecords(first int, records []refusal.Record) (lines [][]byte, err error) {
	lines = make([][]byte, len(records))
	for i, r := range records {
		prev := r.Entry.PrevHash
		if i > 0 {
			prev = records[i-1].Entry.Hash
		} else if first == 0 {
			prev = refusal.Genesis
		}
		if r.Entry.PrevHash != prev || !r.Intact() {
			return nil, fmt.Errorf("its chain is broken at entry %d", first+i+1)
		}
		r.Entry.PrevHash = ""
		if !r.Redacted {
			r.Entry.Hash = ""
		}
		if lines[i], err = json.Marshal(r); err != nil {
			return nil, fmt.Errorf("entry %d cannot be encoded", first+i+1)
		}
	}
	return lines, nil
}

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.DefaultCompression)
	return w
}}

// deflate compresses lines, or returns nil if that takes over limit bytes.
// Writing to a buffer cannot fail.
func deflate(opening []byte, lines [][]byte, limit int) []byte {
	var out bytes.Buffer
	w := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&out)
	for _, line := range append([][]byte{opening}, lines...) {
		_, _ = w.Write(line)
		_, _ = w.Write([]byte{'\n'})
		if out.Len() > limit {
			return nil
		}
	}
	_ = w.Close()
	if out.Len() > limit {
		return nil
	}
	return out.Bytes()
}

func (d *Document) readPreamble() error {
	line, err := bufio.NewReader(flate.NewReader(bytes.NewReader(d.payload))).ReadBytes('\n')
	if err != nil {
		return err
	}
	var p preamble
	if err := json.Unmarshal(line, &p); err != nil {
		return err
	}
	d.Agent, d.Base, d.Head = p.Agent, Head{d.First, p.Base}, Head{d.End, p.Head}
	return nil
}

// Records returns a segment's records, verified to lead from Base to Head.
func (d Document) Records() ([]refusal.Record, error) {
	broken := fmt.Errorf("the segment with entries %d to %d of %q does not verify", d.First+1, d.End, d.Agent)
	// The payload has been authenticated, so its size needs no bound here.
	text, err := io.ReadAll(flate.NewReader(bytes.NewReader(d.payload)))
	if err != nil {
		return nil, broken
	}
	_, text, _ = bytes.Cut(text, []byte{'\n'})
	var records []refusal.Record
	head := d.Base
	for line := range bytes.Lines(text) {
		var r refusal.Record
		if json.Unmarshal(line, &r) != nil {
			return nil, broken
		}
		r.Entry.PrevHash = head.Hash
		if !r.Redacted {
			r.Entry.Hash = r.Entry.ComputeHash()
		}
		records, head = append(records, r), Head{head.Entries + 1, r.Entry.Hash}
	}
	if head != d.Head {
		return nil, broken
	}
	return records, nil
}
