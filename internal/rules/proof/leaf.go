// Package proof makes the record checkable by someone who does not trust its
// keeper: RFC 6962 trees, signed checkpoints and receipts. Checking needs only
// bytes and a public key.
package proof

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/keepword/keepword/events"
)

// The streams that have a tree, beside those that [events.Cause] names.
const (
	Commitments  = "COMMITMENTS"
	Attestations = "ATTESTATIONS"
	Ledger       = "LEDGER"
)

// Streams lists the streams that have a tree, each after those it follows from.
var Streams = []string{events.StreamMessages, Commitments, Attestations, events.StreamRefusals, Ledger}

// Rejected is the kind of a record that is neither a message nor a fact.
const Rejected = "rejected"

// An Envelope is what may be known of a record whose text is withheld or erased.
type Envelope struct {
	Stream  string    `json:"stream"`
	Seq     uint64    `json:"seq"`
	Subject string    `json:"subject"`
	Time    time.Time `json:"time"` // When it was stored.
	// Kind is a message's word, a fact's type less io.keepword., or [Rejected].
	Kind          string `json:"kind"`
	Channel       string `json:"channel,omitzero"`
	CorrelationID string `json:"correlation_id,omitzero"`
	// Input is the sequence of the record that a stage decided this from.
	Input uint64 `json:"input,omitzero"`
	// Private says that it is, or may give away, a holdout.
	Private bool         `json:"private,omitzero"`
	Link    *events.Link `json:"link,omitzero"` // For a ledger entry.
}

// A Record is a leaf of a stream's tree. It is open, with its payload and the
// nonce that blinds it, or closed, with only their digest.
type Record struct {
	Envelope
	Digest []byte `json:"digest,omitzero"`

	Nonce []byte `json:"nonce,omitzero"`
	// The payload is the record's headers, an empty line and its body. It is in
	// Text if it is UTF-8, and in Bytes otherwise.
	Text  Text   `json:"text,omitzero"`
	Bytes []byte `json:"base64,omitzero"`
}

// Text is UTF-8, which is a string in JSON.
type Text []byte

// MarshalText implements [encoding.TextMarshaler].
func (t Text) MarshalText() ([]byte, error) { return t, nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Text) UnmarshalText(text []byte) error {
	*t = append(Text(nil), text...)
	return nil
}

// A Blinder keys each record's nonce by a salt, so that without the nonce nobody
// can confirm a guess at the payload. It is for one goroutine.
type Blinder struct{ mac hash.Hash }

// NewBlinder returns the blinder of a salt.
func NewBlinder(salt []byte) Blinder { return Blinder{hmac.New(sha256.New, salt)} }

// Open returns an open record.
func (b Blinder) Open(e Envelope, payload []byte) Record {
	text := append(append(append(make([]byte, 0, 48), "leaf "...), e.Stream...), ' ')
	b.mac.Reset()
	b.mac.Write(strconv.AppendUint(text, e.Seq, 10))
	r := Record{Envelope: e, Nonce: b.mac.Sum(text[:0])[:16]}
	if utf8.Valid(payload) {
		r.Text = payload
	} else {
		r.Bytes = payload
	}
	return r
}

// IsOpen reports whether r has its payload.
func (r Record) IsOpen() bool { return r.Nonce != nil }

// Payload returns an open record's headers and body.
func (r Record) Payload() []byte {
	if len(r.Bytes) == 0 {
		return r.Text
	}
	return slices.Concat(r.Text, r.Bytes)
}

// Closed returns r without its payload. Its hash is the same.
func (r Record) Closed() Record { return Record{Envelope: r.Envelope, Digest: r.appendDigest(nil)} }

func (r Record) appendDigest(to []byte) []byte {
	if !r.IsOpen() {
		return append(to, r.Digest...)
	}
	// The nonce's length goes first, so that no byte can cross into the payload.
	digest := sha256.New()
	digest.Write(append(strconv.AppendInt(make([]byte, 0, 8), int64(len(r.Nonce)), 10), ':'))
	digest.Write(r.Nonce)
	digest.Write(r.Payload())
	return digest.Sum(to)
}

// Hash returns the RFC 6962 hash of r's leaf, which is this text:
//
//	keepword leaf 1
//	STREAM SEQ SUBJECT TIME KIND CHANNEL CORRELATION-ID INPUT PRIVATE
//	AGENT INDEX PREV-HASH ENTRY-HASH HOLDOUT DERIVED    (only for a ledger entry)
//	DIGEST
//
// Texts are escaped as in a subject, the time is in Unix nanoseconds, and the
// digest is hex. Signed trees rest on it, so any change needs a new version.
func (r Record) Hash() tlog.Hash {
	leaf := append(make(fields, 0, 384), "keepword leaf 1\n"...).
		text(r.Stream).number(r.Seq).text(r.Subject).nanos(r.Time).text(r.Kind).
		text(r.Channel).text(r.CorrelationID).number(r.Input).flag(r.Private).endLine()
	if l := r.Link; l != nil {
		leaf = leaf.text(l.Agent).number(l.Index).text(l.PrevHash).text(l.Hash).flag(l.Holdout).flag(l.Derived).endLine()
	}
	return tlog.RecordHash(append(hex.AppendEncode(leaf, r.appendDigest(make([]byte, 0, sha256.Size))), '\n'))
}

// fields is text in which a space follows each field.
type fields []byte

func (f fields) text(s string) fields     { return append(append(f, events.EscapeName(s)...), ' ') }
func (f fields) number(n uint64) fields   { return append(strconv.AppendUint(f, n, 10), ' ') }
func (f fields) nanos(t time.Time) fields { return append(strconv.AppendInt(f, t.UnixNano(), 10), ' ') }
func (f fields) flag(b bool) fields       { return append(strconv.AppendBool(f, b), ' ') }
func (f fields) endLine() fields          { return append(f[:len(f)-1], '\n') }
