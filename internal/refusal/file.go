package refusal

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// MaxExportBytes is the most that [ReadExport] reads, before or after
// decompression: about 400,000 ordinary entries.
const MaxExportBytes = 256 << 20

// ErrTooLarge reports an export over [MaxExportBytes]. Over HTTP it is a 413.
var ErrTooLarge = fmt.Errorf("larger than %d MiB", MaxExportBytes>>20)

// readText returns a saved file as UTF-8 without a byte order mark.
func readText(r io.Reader) (string, error) {
	buffered := bufio.NewReader(io.LimitReader(r, MaxExportBytes+1))
	r = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return "", err
		}
		r = io.LimitReader(unzipped, MaxExportBytes+1)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return "", err
	}
	if len(data) > MaxExportBytes {
		return "", ErrTooLarge
	}
	if order, ok := utf16Order(data); ok {
		if data, err = unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data); err != nil {
			return "", err
		}
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}

// utf16Order recognises UTF-16 by its byte order mark or, as JSON starts with
// an ASCII character, by a zero among the first two bytes.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0:
		return unicode.BigEndian, true
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[1] == 0:
		return unicode.LittleEndian, true
	}
	return unicode.BigEndian, false
}
