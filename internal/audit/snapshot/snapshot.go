// Package snapshot is the stages' state at one point of the record, in a form that
// any later release can read.
//
// Its file is JSON Lines under zstd: a preface, the rows in order, and the signed
// header. A bundle carries the same lines.
package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// Format names the tables, their keys and their fields. A release that changes any needs
// a new one, and must still read this.
const Format = "keepword snapshot 1"

// A Header is what is signed of a snapshot.
type Header struct {
	Format string `json:"format"`
	Log    string `json:"log"` // The id of MESSAGES.
	Cut
	// Part says that it has only the rows that one bundle needs, and End where that bundle ends, if it does.
	Part   bool   `json:"part,omitzero"`
	End    *Cut   `json:"end,omitzero"`
	SHA256 string `json:"sha256"` // Of its lines, as a [Digest] has it.
}

// A Cut is a point of the record: some first messages, and all that follows from them.
type Cut struct {
	Through uint64    `json:"through"` // The last sequence of MESSAGES.
	Time    time.Time `json:"time"`    // When that was stored.
	// Covered has, by stream, the sequence up to which every record is behind the cut, and
	// Last that of the last one that is. They differ where partitions overtake each other.
	Covered map[string]uint64 `json:"covered"`
	Last    map[string]uint64 `json:"last"`

	Tracker  Partitions `json:"tracker"`
	Attestor Partitions `json:"attestor"`
}

// Partitions says how far a stage's facts go in each.
type Partitions [bus.Partitions]struct {
	Written uint64 `json:"written"` // The sequence of the last.
	Count   uint64 `json:"count"`
}

// Open returns the header of a statement by one of the trusted keys. With none, it
// takes the statement's word for its key.
func Open(s proof.Statement, trusted ...string) (h Header, _ error) {
	if len(trusted) == 0 {
		trusted = []string{s.Key}
	}
	text, err := s.Open(trusted...)
	if err == nil {
		err = json.Unmarshal([]byte(text), &h)
	}
	if err == nil && h.Format != Format {
		err = fmt.Errorf("its format is %.40q: %w", h.Format, ErrTooNew)
	}
	return h, err
}

// ErrTooNew says that a snapshot is of a later release.
var ErrTooNew = errors.New("that needs a newer keepword")

// A Signed is a header with the statement that it is in.
type Signed struct {
	Header
	Statement proof.Statement
}

// Describe returns what a snapshot of the archive says of itself. It is zero if there is none.
func Describe(stored bus.Snapshot) (s Signed, _ error) {
	if stored.Name == "" {
		return s, nil
	}
	err1 := json.Unmarshal(stored.Signed, &s.Statement)
	header, err2 := Open(s.Statement)
	if err := cmp.Or(err1, err2); err != nil {
		return s, fmt.Errorf("the snapshot %s: %w", stored.Name, err)
	}
	s.Header = header
	return s, nil
}

// A Line is one of a snapshot's, with one field set.
type Line struct {
	Preface *Preface         `json:"preface,omitzero"`
	Row     *Row             `json:"row,omitzero"`
	Signed  *proof.Statement `json:"signed,omitzero"` // Only in its own file.
}

// A Preface is what a snapshot has beside its rows.
type Preface struct {
	// Cull is what had been forgotten.
	Cull terms.Cull `json:"cull,omitzero"`
	// Needs has, in order, the messages that its live work may yet be judged on.
	Needs []uint64 `json:"needs,omitempty"`
}

// A Row is one of a service's.
type Row struct {
	Service string `json:"service"`
	state.Row
}
