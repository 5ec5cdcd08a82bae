// Package format turns ledgers, summaries and chain heads into the text that
// the mirror stores in Cathedral, and back. It reads no clock and does no I/O.
//
// A document is stored as one or more memories, each a header line and a body:
//
//	KEEPWORD/1 <kind> <key id> <owner> <first>-<end> <id> <part>/<parts>
//
// A reader passes over kinds that it does not know, so a kind can be added
// within version 1. Any other change takes a new version, which readers refuse.
package format

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxMemory is the most code points that a memory may hold.
	MaxMemory = 4096

	magic   = "KEEPWORD/"
	version = 1

	// maxHeader allows for indexes of twelve digits and a million parts.
	maxHeader     = 112
	bindingBytes  = 8
	sealOverhead  = 12 + bindingBytes + 16
	sealedPerPart = (MaxMemory-maxHeader)/4*3 - sealOverhead
	macPrefix     = "\nmac "
	plainPerPart  = MaxMemory - maxHeader - len(macPrefix) - 2*sha256.Size
)

var (
	// ErrForeign marks a memory that is not of a kind known here. Leave it alone.
	ErrForeign = errors.New("not a memory of the mirror")
	// ErrVersion marks a memory in a later format. Write nothing beside it.
	ErrVersion = errors.New("written in a newer format; upgrade keepword")
	// ErrWrongKey marks a memory written under another seal key.
	ErrWrongKey = errors.New("wrong seal key")
	// ErrChanged marks a memory that fails authentication.
	ErrChanged = errors.New("changed since it was stored")
	// ErrReordered marks an authentic body under a header that is not its own.
	ErrReordered = errors.New("reordered: its contents belong in another place")
)

// A Kind is a sort of document.
type Kind string

const (
	// KindSegment is a run of an agent's records, compressed and sealed.
	KindSegment Kind = "segment"
	// KindSummary is a Note in plain JSON, authenticated.
	KindSummary Kind = "summary"
)

// An ID tells one writing of a document from another: a serial number above 32
// random bits. Later writings have greater IDs, whatever the clocks say.
type ID uint64

// Next returns a fresh ID greater than id.
func (id ID) Next() ID {
	var random [4]byte
	_, _ = rand.Read(random[:])
	return (id>>32+1)<<32 | ID(binary.BigEndian.Uint32(random[:]))
}

// A Name is what the memories of one document have in common.
type Name struct {
	Kind  Kind
	Owner string
	// First and End bound the ledger indexes that a segment holds, or that a
	// summary vouches for. End is exclusive.
	First, End int
	ID         ID
}

// Outranks reports whether n makes other redundant: it covers all that other
// does, and is longer or else later. This is a strict partial order that needs
// no agreement, so writers that each delete what is outranked never between
// them delete the last copy.
func (n Name) Outranks(other Name) bool {
	if n.Kind != other.Kind || n.Owner != other.Owner || n.First > other.First || n.End < other.End {
		return false
	}
	return n.End-n.First > other.End-other.First || n.ID > other.ID
}

// A Part is one memory of a document.
type Part struct {
	Name
	// Number counts from 1 to Of.
	Number, Of int
	data       []byte
}

const headerLayout = magic + "%d %s %s %s %d-%d %016x %d/%d"

func (p Part) header(keyID string) string {
	return fmt.Sprintf(headerLayout, version, p.Kind, keyID, p.Owner, p.First, p.End, uint64(p.ID), p.Number, p.Of)
}

func parseHeader(line string) (p Part, keyID string, err error) {
	rest, ok := strings.CutPrefix(line, magic)
	if !ok {
		return Part{}, "", ErrForeign
	}
	number, rest, _ := strings.Cut(rest, " ")
	v, err := strconv.Atoi(number)
	if err == nil && v > version {
		return Part{}, "", ErrVersion
	}
	if kind, _, _ := strings.Cut(rest, " "); err != nil || Kind(kind) != KindSegment && Kind(kind) != KindSummary {
		return Part{}, "", ErrForeign
	}
	_, err = fmt.Sscanf(line, headerLayout, &v, &p.Kind, &keyID, &p.Owner, &p.First, &p.End, &p.ID, &p.Number, &p.Of)
	if err != nil || p.header(keyID) != line {
		return Part{}, "", ErrChanged
	}
	return p, keyID, nil
}

// KeyIDOf returns the ID of the key that a memory of the mirror claims to be
// written under, and "" for any other memory.
func KeyIDOf(content string) string {
	header, _, _ := strings.Cut(content, "\n")
	_, keyID, _ := parseHeader(header)
	return keyID
}

// Open authenticates a memory. With an error, the Part holds what the header
// claims, if it can be read at all.
func (k *Key) Open(content string) (Part, error) {
	header, body, _ := strings.Cut(content, "\n")
	p, keyID, err := parseHeader(header)
	switch {
	case err != nil:
	case keyID != k.id:
		err = fmt.Errorf("%w: it was written under key %q, and this is key %q", ErrWrongKey, keyID, k.id)
	case p.Kind == KindSegment:
		p.data, err = k.unseal(header, body)
	default:
		p.data, err = k.checkPlain(header, body)
	}
	return p, err
}

// seal returns base64(nonce, AES-256-GCM(binding, data)). The binding to the
// header is inside the seal, and not its additional data, so that a body which
// was moved can be told from one which was changed.
func (k *Key) seal(header string, data []byte) string {
	return base64.StdEncoding.EncodeToString(k.aead.Seal(nil, nil, slices.Concat(k.binding(header), data), nil))
}

func (k *Key) unseal(header, body string) ([]byte, error) {
	sealed, err := base64.StdEncoding.Strict().DecodeString(body)
	if err != nil {
		return nil, ErrChanged
	}
	plain, err := k.aead.Open(nil, nil, sealed, nil)
	if err != nil || len(plain) < bindingBytes {
		return nil, ErrChanged
	}
	if !slices.Equal(plain[:bindingBytes], k.binding(header)) {
		return nil, ErrReordered
	}
	return plain[bindingBytes:], nil
}

// binding is keyed, so that its short length gives no help to a search for a
// second header that fits.
func (k *Key) binding(header string) []byte {
	digits, _ := strconv.ParseUint(k.mac("binding", header)[:2*bindingBytes], 16, 64)
	return binary.BigEndian.AppendUint64(nil, digits)
}

// signPlain returns the text, then a line with the HMAC of header and text.
func (k *Key) signPlain(header, text string) string {
	return text + macPrefix + k.mac("plain", header+"\n"+text)
}

func (k *Key) checkPlain(header, body string) ([]byte, error) {
	text, _, _ := strings.Cut(body, macPrefix)
	if !equalMAC(body, k.signPlain(header, text)) {
		return nil, ErrChanged
	}
	return []byte(text), nil
}
