// Package textfile undoes what saving a text file did to it.
package textfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Unpack returns r's bytes, which may be compressed with gzip or zstd.
func Unpack(r io.Reader) (io.Reader, error) {
	in := bufio.NewReader(r)
	start, err := in.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if bytes.Equal(start, []byte{0x28, 0xb5, 0x2f, 0xfd}) {
		// On one core it starts no goroutine, and so needs no closing.
		return zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
	}
	if !bytes.HasPrefix(start, []byte{0x1f, 0x8b}) {
		return in, nil
	}
	unpacked, err := gzip.NewReader(in)
	if err != nil {
		return nil, fmt.Errorf("read gzip: %w", err)
	}
	return unpacked, nil
}

// Decode returns r as UTF-8 with no byte order mark. It may be compressed, and may
// be UTF-16 in either byte order, with a mark or starting with an ASCII letter.
// Any other bytes pass unchanged, for the reader to refuse.
func Decode(r io.Reader) (io.Reader, error) {
	unpacked, err := Unpack(r)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReader(unpacked)
	start, _ := in.Peek(3) // A failure comes again with the first read.
	utf16 := func(order unicode.Endianness) (io.Reader, error) {
		return transform.NewReader(in, unicode.UTF16(order, unicode.UseBOM).NewDecoder()), nil
	}
	switch {
	case bytes.Equal(start, []byte("\uFEFF")):
		_, err = in.Discard(len(start))
		return in, err
	case len(start) < 2:
	case start[0] == 0xff && start[1] == 0xfe, start[0] != 0 && start[1] == 0:
		return utf16(unicode.LittleEndian)
	case start[0] == 0xfe && start[1] == 0xff, start[0] == 0 && start[1] != 0:
		return utf16(unicode.BigEndian)
	}
	return in, nil
}

// ErrTooLarge says that a file is over the limit of [ReadAll].
var ErrTooLarge = errors.New("it is larger than the limit")

// ReadAll returns all that [Decode] gives. The limit holds before and after decoding.
func ReadAll(r io.Reader, limit int64) ([]byte, error) {
	saved := &io.LimitedReader{R: r, N: limit + 1}
	plain, err := Decode(saved)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(plain, limit+1))
	if saved.N == 0 || int64(len(text)) > limit {
		size, unit := limit>>10, "KiB"
		if limit >= 1<<20 {
			size, unit = limit>>20, "MiB"
		}
		return nil, fmt.Errorf("%w of %d %s", ErrTooLarge, size, unit)
	}
	return text, err
}
