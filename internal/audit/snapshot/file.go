package snapshot

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"iter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"github.com/keepword/keepword/internal/bus"
)

// Lines are a snapshot's preface and rows. An error ends them.
type Lines = iter.Seq2[Line, error]

// A Digest hashes a snapshot's lines. Each adds its parts, and each part its length in
// decimal, a colon and its bytes: for a row its service, table, key and value, and for the
// preface its JSON. The zero value has none.
type Digest struct{ hash hash.Hash }

// Add adds a line.
func (d *Digest) Add(l Line) {
	if d.hash == nil {
		d.hash = sha256.New()
	}
	if r := l.Row; r != nil {
		fmt.Fprintf(d.hash, "%d:%s%d:%s%d:%s%d:%s", len(r.Service), r.Service, len(r.Table), r.Table, len(r.Key), r.Key, len(r.Value), []byte(r.Value))
		return
	}
	text, _ := json.Marshal(l.Preface) // It has been read or written as JSON.
	fmt.Fprintf(d.hash, "%d:%s", len(text), text)
}

// String returns the digest so far, in hex.
func (d *Digest) String() string {
	if d.hash == nil {
		return ""
	}
	return hex.EncodeToString(d.hash.Sum(nil))
}

// A Writer writes a snapshot's file.
type Writer struct {
	Digest
	packed *zstd.Encoder
	out    *jsontext.Encoder
}

// NewWriter begins a file.
func NewWriter(w io.Writer) *Writer {
	packed, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)) // These never fail.
	return &Writer{packed: packed, out: jsontext.NewEncoder(packed)}
}

// Write adds a line.
func (w *Writer) Write(l Line) error {
	if l.Signed == nil {
		w.Add(l)
	}
	return json.MarshalEncode(w.out, l)
}

// WriteAll adds some lines.
func (w *Writer) WriteAll(lines Lines) error {
	for l, err := range lines {
		if err == nil {
			err = w.Write(l)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close ends the file.
func (w *Writer) Close() error { return w.packed.Close() }

// Read yields the lines of a file, and fails after the last unless they have a digest.
func Read(r io.Reader, digest string) Lines {
	return func(yield func(Line, error) bool) {
		if err := read(r, digest, func(l Line) bool { return yield(l, nil) }); err != nil {
			yield(Line{}, fmt.Errorf("read a snapshot: %w", err))
		}
	}
}

// ErrNotSigned says that a snapshot's lines are not those that its header names.
var ErrNotSigned = errors.New("it is not what was signed")

func read(r io.Reader, digest string, yield func(Line) bool) error {
	plain, err := zstd.NewReader(bufio.NewReader(r), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer plain.Close()
	var found Digest
	for in := jsontext.NewDecoder(plain); ; {
		var l Line
		switch err := json.UnmarshalDecode(in, &l); {
		case errors.Is(err, io.EOF) && found.String() == digest:
			return nil
		case errors.Is(err, io.EOF):
			return ErrNotSigned
		case err != nil:
			return err
		case l.Signed != nil:
			continue
		}
		if found.Add(l); !yield(l) {
			return nil
		}
	}
}

// Fetch yields the lines of a snapshot in the archive, once its file has been checked whole.
func Fetch(ctx context.Context, a *bus.Archive, stored bus.Snapshot) Lines {
	return func(yield func(Line, error) bool) {
		signed, err := Describe(stored)
		var file io.ReadCloser
		if err == nil {
			file, err = a.Open(ctx, stored.File)
		}
		if err != nil {
			yield(Line{}, err)
			return
		}
		defer file.Close()
		Read(file, signed.SHA256)(yield)
	}
}

// PrefaceOf returns the first of some lines.
func PrefaceOf(lines Lines) (Preface, error) {
	for l, err := range lines {
		return *cmp.Or(l.Preface, new(Preface)), err
	}
	return Preface{}, nil
}
