// Package proof makes the record checkable by someone who does not trust its
// keeper: RFC 6962 trees, signed checkpoints and receipts. Checking needs only
// bytes and a public key.
package proof

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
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
	Text  string `json:"text,omitzero"`
	Bytes []byte `json:"base64,omitzero"`
}

// NewRecord returns an open record. The salt keys its nonce, so that without
// the nonce nobody can confirm a guess at the payload.
func NewRecord(e Envelope, payload, salt []byte) Record {
	mac := hmac.New(sha256.New, salt)
	mac.Write(strconv.AppendUint([]byte("leaf "+e.Stream+" "), e.Seq, 10))
	r := Record{Envelope: e, Nonce: mac.Sum(nil)[:16]}
	if utf8.Valid(payload) {
		r.Text = string(payload)
	} else {
		r.Bytes = payload
	}
	return r
}

// IsOpen reports whether r has its payload.
func (r Record) IsOpen() bool { return r.Nonce != nil }

// Payload returns an open record's headers and body.
func (r Record) Payload() []byte { return append([]byte(r.Text), r.Bytes...) }

// Closed returns r without its payload. Its hash is the same.
func (r Record) Closed() Record {
	if !r.IsOpen() {
		return Record{Envelope: r.Envelope, Digest: r.Digest}
	}
	// The nonce's length goes first, so that no byte can cross into the payload.
	digest := sha256.New()
	fmt.Fprintf(digest, "%d:%s%s%s", len(r.Nonce), r.Nonce, r.Text, r.Bytes)
	return Record{Envelope: r.Envelope, Digest: digest.Sum(nil)}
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
	escape := events.EscapeName
	leaf := fmt.Appendf(make([]byte, 0, 320), "keepword leaf 1\n%s %d %s %d %s %s %s %d %t\n",
		escape(r.Stream), r.Seq, escape(r.Subject), r.Time.UnixNano(), escape(r.Kind), escape(r.Channel), escape(r.CorrelationID), r.Input, r.Private)
	if l := r.Link; l != nil {
		leaf = fmt.Appendf(leaf, "%s %d %s %s %t %t\n", escape(l.Agent), l.Index, escape(l.PrevHash), escape(l.Hash), l.Holdout, l.Derived)
	}
	return tlog.RecordHash(append(hex.AppendEncode(leaf, r.Closed().Digest), '\n'))
}
