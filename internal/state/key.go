package state

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
)

// Key joins the parts of a key. A part must not hold a NUL, which no name does.
// End with an empty part to make a prefix.
func Key(parts ...string) string { return strings.Join(parts, "\x00") }

// Name spells a key that is text already.
func Name[S ~string](name S) string { return string(name) }

// Num spells a number so that keys sort as the numbers do.
func Num(n uint64) string {
	digits := hexDigits(n) // Num is then inlined, and a part of a longer key allocates nothing.
	return string(digits[:])
}

func hexDigits(n uint64) (digits [16]byte) {
	hex.Encode(digits[:], binary.BigEndian.AppendUint64(make([]byte, 0, 8), n))
	return digits
}

// ParseNum undoes [Num]. It returns 0 for any other text.
func ParseNum(text string) uint64 {
	n, err := strconv.ParseUint(text, 16, 64)
	if err != nil {
		return 0
	}
	return n
}

// A Range is the keys that start with Prefix. If After is set, the range
// resumes past the key Prefix+After.
type Range struct {
	Prefix  string
	After   string
	Reverse bool
}

// Start returns where to seek: the range is what lies strictly beyond it when
// After is set, and from it on otherwise.
func (r Range) Start() string {
	if r.Reverse && r.After == "" {
		return r.Prefix + "\xff" // No key holds this byte, since keys are UTF-8.
	}
	return r.Prefix + r.After
}

// Skips reports whether key is the one that r resumes after.
func (r Range) Skips(key string) bool { return r.After != "" && key == r.Prefix+r.After }
