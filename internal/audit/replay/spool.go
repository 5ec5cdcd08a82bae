package replay

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/keepword/keepword/internal/state/pack"
)

const bufferBytes = 32 << 10

// A spoolSet keeps the bundle's records on disk, in named spools. It remembers the
// first failure, after which its spools read as empty. Once it is flushed, each
// [spoolReader] may be used by a goroutine of its own.
type spoolSet struct {
	dir     string
	byName  map[string]*spool
	failure atomic.Pointer[error]
	room    []byte // To pack a record in, or find one.
}

var records = pack.For[record]()

// A spool is records that are written once, and then read in order or by place.
type spool struct {
	*spoolSet
	records, ends *spoolFile // Each packed, after its length in four bytes; and where each ends, in eight.
	count, size   int64
}

type spoolFile struct {
	*os.File
	buffer *bufio.Writer
}

func (s *spoolSet) fail(err error) {
	if err != nil {
		s.failure.CompareAndSwap(nil, new(err))
	}
}

func (s *spoolSet) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *spoolSet) named(name string) *spool {
	if s.byName[name] == nil {
		s.byName[name] = &spool{spoolSet: s}
	}
	return s.byName[name]
}

func (s *spoolSet) create() *spoolFile {
	file, err := os.CreateTemp(s.dir, "spool-")
	s.fail(err)
	return &spoolFile{file, bufio.NewWriterSize(file, bufferBytes)}
}

// each calls do for every file that has been made.
func (s *spoolSet) each(do func(*spoolFile) error) error {
	for _, t := range s.byName {
		if t.count > 0 {
			s.fail(errors.Join(do(t.records), do(t.ends)))
		}
	}
	return s.err()
}

// flush ends the writing.
func (s *spoolSet) flush() error { return s.each(func(f *spoolFile) error { return f.buffer.Flush() }) }

func (s *spoolSet) close() error { return s.each((*spoolFile).Close) }

func (t *spool) add(leaf *record) {
	if t.count == 0 {
		t.records, t.ends = t.create(), t.create()
	}
	t.room = records.Append(append(t.room[:0], 0, 0, 0, 0), leaf)
	binary.BigEndian.PutUint32(t.room, uint32(len(t.room)-4))
	t.count, t.size = t.count+1, t.size+int64(len(t.room))
	// A buffer keeps its failure for flush.
	_, _ = t.records.buffer.Write(t.room)
	_, _ = t.ends.buffer.Write(binary.BigEndian.AppendUint64(t.room[:0], uint64(t.size)))
}

// readRecord reads one record, into room if it fits.
func readRecord(in io.Reader, room *[]byte) (record, error) {
	*room = append((*room)[:0], 0, 0, 0, 0)
	if _, err := io.ReadFull(in, *room); err != nil {
		return record{}, err
	}
	size := int(binary.BigEndian.Uint32(*room))
	*room = slices.Grow((*room)[:0], size)[:size]
	if _, err := io.ReadFull(in, *room); err != nil {
		return record{}, err
	}
	return records.Unpack(*room)
}

// at returns the record at a place, from 0.
func (t *spool) at(place int64) (leaf record, ok bool) {
	if place < 0 || place >= t.count || t.err() != nil {
		return leaf, false
	}
	var span [16]byte // The end of the record before, and its own.
	_, err := t.ends.ReadAt(span[8-min(place, 1)*8:], max(place-1, 0)*8)
	from, to := int64(binary.BigEndian.Uint64(span[:])), int64(binary.BigEndian.Uint64(span[8:]))
	if err == nil {
		leaf, err = readRecord(io.NewSectionReader(t.records, from, to-from), &t.room)
	}
	t.fail(err)
	return leaf, t.err() == nil
}

// find returns the record with a sequence. It is at its own place, unless
// records before it are missing.
func (t *spool) find(seq uint64) (record, bool) {
	place := min(int64(seq), t.count) - 1
	leaf, ok := t.at(place)
	if leaf.Seq > seq {
		leaf, ok = t.at(int64(sort.Search(int(place), func(i int) bool {
			earlier, _ := t.at(int64(i))
			return earlier.Seq >= seq
		})))
	}
	if !ok || leaf.Seq != seq {
		return record{}, false
	}
	return leaf, true
}

// A spoolReader reads a spool in order. While ok, leaf is the record under it.
type spoolReader struct {
	*spool
	in   *bufio.Reader
	room []byte
	left int64
	leaf record
	ok   bool
}

func (t *spool) reader() *spoolReader {
	h := &spoolReader{spool: t, left: t.count}
	if t.count > 0 {
		h.in = bufio.NewReaderSize(io.NewSectionReader(t.records, 0, t.size), bufferBytes)
	}
	h.advance()
	return h
}

func (h *spoolReader) advance() {
	h.leaf, h.left = record{}, h.left-1
	if h.left >= 0 {
		var err error
		h.leaf, err = readRecord(h.in, &h.room)
		h.fail(err)
	}
	h.ok = h.left >= 0 && h.err() == nil
}

func (h *spoolReader) skipWhile(skip func(record) bool) {
	for h.ok && skip(h.leaf) {
		h.advance()
	}
}
