package refusal

import (
	"fmt"
	"io"

	"github.com/keepword/keepword/internal/text/textfile"
)

// MaxExportBytes is the most that [ReadExport] reads, before or after
// decompression: about 400,000 ordinary entries.
const MaxExportBytes = 256 << 20

// ErrTooLarge reports an export over [MaxExportBytes]. Over HTTP it is a 413.
var ErrTooLarge = fmt.Errorf("larger than %d MiB", MaxExportBytes>>20)

// readText returns a saved file as UTF-8 without a byte order mark.
func readText(r io.Reader) (string, error) {
	saved := &io.LimitedReader{R: r, N: MaxExportBytes + 1}
	plain, err := textfile.Decode(saved)
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(plain, MaxExportBytes+1))
	if saved.N == 0 || len(text) > MaxExportBytes {
		return "", ErrTooLarge
	}
	return string(text), err
}
