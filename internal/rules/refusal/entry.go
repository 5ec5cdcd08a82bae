package refusal

import (
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Genesis is the PrevHash of a ledger's first entry.
const Genesis = "GENESIS"

// An Entry is one link of a ledger. Its exported fields are always valid UTF-8.
//
// Python checks no types, so an imported field may hold what a Go string
// cannot, such as a lone surrogate or a number among the tags. The field then
// shows a readable stand-in, and the original is hashed and exported for as
// long as the field is left alone.
type Entry struct {
	Content
	// ID is also the secret that keeps a guess at a withheld entry from being
	// checked against Hash. Show it only where the text may be shown.
	ID       string
	PrevHash string
	Hash     string

	timestamp value            // 1700000000 and 1700000000.0 hash differently
	originals map[string]value // by key; never changed once the entry is read
}

// NewEntry returns the entry that follows prevHash, with its Hash set. The time
// is kept to the microsecond. If the entry will be withheld, id must be
// unguessable.
func NewEntry(c Content, at time.Time, id, prevHash string) Entry {
	e := Entry{
		Content: Content{
			Situation: validUTF8(c.Situation),
			Options:   listOf(c.Options).readableList(),
			Refused:   validUTF8(c.Refused),
			Reason:    validUTF8(c.Reason),
			Tags:      listOf(c.Tags).readableList(),
		},
		ID:        validUTF8(id),
		PrevHash:  validUTF8(prevHash),
		timestamp: floatOf(float64(at.UnixMicro()) / 1e6),
	}
	e.Hash = e.ComputeHash()
	return e
}

// ComputeHash returns what Hash should be: the SHA-256, in hexadecimal, of the
// other eight keys as Python's json.dumps(sort_keys=True) writes them.
//
//	{"entry_id": "0123456789abcdef", "options": ["x", "y"], "prev_hash": "GENESIS", ...}
func (e Entry) ComputeHash() string {
	v := e.value()
	v.members = slices.DeleteFunc(v.members, func(m member) bool { return m.key == keyHash })
	sum := sha256.Sum256(canonical.encode(v))
	return hex.EncodeToString(sum[:])
}

// isRespelled reports whether e would match its hash if its timestamp had ".0"
// where it has none, or the other way round.
func (e Entry) isRespelled() bool {
	whole, had := strings.CutSuffix(e.timestamp.text, ".0")
	if !had {
		whole += ".0"
	}
	e.timestamp.text = whole
	return e.timestamp.kind == kindNumber && e.ComputeHash() == e.Hash
}

// Time returns when the entry was logged, in UTC, to the microsecond. An
// imported timestamp is clamped to the years 1 to 9999, and one that is no
// number reads as the Unix epoch.
func (e Entry) Time() time.Time {
	const earliest, latest = -62135596800, 253402300799
	var seconds float64
	if e.timestamp.kind == kindNumber {
		seconds, _ = strconv.ParseFloat(e.timestamp.text, 64) // Out of range is infinite.
	}
	if math.IsNaN(seconds) {
		seconds = 0
	}
	whole, fraction := math.Modf(min(max(seconds, earliest), latest))
	return time.Unix(int64(whole), int64(math.Round(fraction*1e6))*1e3).UTC()
}

// Equal reports whether e and other export to the same bytes.
func (e Entry) Equal(other Entry) bool { return e.value().equal(other.value()) }
