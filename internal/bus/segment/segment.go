// Package segment is the file that holds some records of one stream.
//
// It is zstd frames end to end, so that one record can be had without the rest. The
// last is the index, as JSON. Whoever names a segment keeps the index's SHA-256, and
// the index has that of every other frame. Those hold records, each as:
//
//	sequence         uvarint, less that of the record before it in the frame
//	time             varint of Unix nanoseconds, likewise
//	subject          its length as a uvarint, then its bytes
//	headers          how many values, then each name and value like the subject
//	body             like the subject
//
// Any change to that needs a new format in the index.
package segment

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"sort"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"
)

const (
	format        = "keepword segment 1"
	frameBytes    = 512 << 10 // Before compression. One record may take it past that.
	maxFrameBytes = 128 << 20
)

// A Part is some bytes of a file.
type Part struct {
	Offset int64  `json:"offset"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// A Frame is a part that holds records.
type Frame struct {
	Part
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	Bytes int    `json:"bytes"` // Before compression.
}

// An Index lists a segment's frames in order.
type Index struct {
	Format string  `json:"format"`
	Stream string  `json:"stream"`
	Frames []Frame `json:"frames"`
}

// From returns the frames that have the records from a sequence on.
func (x Index) From(seq uint64) []Frame {
	return x.Frames[sort.Search(len(x.Frames), func(i int) bool { return x.Frames[i].Last >= seq }):]
}

// Neither fails with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(frameBytes))
		return w
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		r, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxFrameBytes))
		return r
	})
)

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// A Writer writes one segment.
type Writer struct {
	out    io.Writer
	index  Index
	offset int64

	plain []byte // The frame in hand.
	first uint64
	last  Record
}

// NewWriter begins a segment of a stream.
func NewWriter(out io.Writer, stream string) *Writer {
	return &Writer{out: out, index: Index{Format: format, Stream: stream}}
}

// Add adds a record that follows all that the segment has.
func (w *Writer) Add(r Record) error {
	if len(w.plain) == 0 {
		w.first = r.Seq
	}
	w.plain, w.last = r.appendAfter(w.plain, w.last), r
	if len(w.plain) < frameBytes {
		return nil
	}
	return w.endFrame()
}

func (w *Writer) endFrame() error {
	part, err := w.write(w.plain)
	w.index.Frames = append(w.index.Frames, Frame{part, w.first, w.last.Seq, len(w.plain)})
	w.plain, w.last = w.plain[:0], Record{}
	return err
}

func (w *Writer) write(plain []byte) (Part, error) {
	packed := compressor().EncodeAll(plain, nil)
	part := Part{w.offset, int64(len(packed)), digest(packed)}
	w.offset += part.Size
	_, err := w.out.Write(packed)
	return part, err
}

// Close ends the segment, and returns where its index is.
func (w *Writer) Close() (index Part, _ error) {
	if len(w.plain) > 0 {
		if err := w.endFrame(); err != nil {
			return index, err
		}
	}
	text, err := json.Marshal(w.index)
	if err != nil {
		return index, err
	}
	return w.write(text)
}

// ErrDamaged says that a part is not as it was written.
var ErrDamaged = errors.New("it is not as it was written")

func (p Part) unpack(packed []byte) ([]byte, error) {
	if digest(packed) != p.SHA256 {
		return nil, ErrDamaged
	}
	return decompressor().DecodeAll(packed, nil)
}

// ReadIndex returns the index that is in a part, given the part's bytes.
func ReadIndex(p Part, packed []byte) (x Index, _ error) {
	text, err := p.unpack(packed)
	if err == nil {
		err = json.Unmarshal(text, &x)
	}
	if err == nil && x.Format != format {
		err = fmt.Errorf("its format is %.40q, which needs a newer keepword", x.Format)
	}
	return x, err
}

// Records returns those of a frame, given its bytes.
func (f Frame) Records(packed []byte) ([]Record, error) {
	plain, err := f.unpack(packed)
	if err != nil {
		return nil, err
	}
	return Decode(plain)
}
