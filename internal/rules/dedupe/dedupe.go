// Package dedupe is the rule that a message is taken once, however often and
// however late it is sent again.
package dedupe

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// digests holds what each message said, by its identity.
var digests = state.NewTable[sending]("seen", func(h hash) string { return base64.RawURLEncoding.EncodeToString(h[:]) })

type hash [16]byte

// A sending is the first of a message.
type sending struct {
	Digest hash
	Seq    uint64
}

// A Sighting is what a message says, and what was said before under its identity.
type Sighting struct {
	digest string
	first  sending
	seen   bool
}

// IsRepeat reports whether the message had been accepted before.
func (s *Sighting) IsRepeat() bool { return s.seen }

// Sight looks a message up, and remembers it if it is new. It is for a reader that is ahead of
// a stage which accepts every new message and forgets none. That stage then needs no table of its own.
func Sight(tx *state.Tx, m *events.Message) Sighting {
	s, id := look(tx, m)
	if !s.seen {
		digests.Put(tx, id, sending{parseDigest(s.digest), math.MaxUint64}) // No horizon passes it.
	}
	return s
}

func look(tx *state.Tx, m *events.Message) (Sighting, hash) {
	id := identity(envelope(m))
	first, seen := digests.Get(tx, id)
	return Sighting{m.Digest(), first, seen}, id
}

// Admit returns what accepts a message, which it looks up unless it was sighted. For a repeat it also
// returns what to record instead: [events.Duplicate], and a finding too if the repeat says something else.
// It is no repeat if recalls is false for the sequence of the first.
func Admit(
	tx *state.Tx, m *events.Message, sighted *Sighting, at events.Cause, clock time.Time, recalls func(seq uint64) bool,
) (accepted events.Accepted, repeat []events.Body) {
	if sighted == nil {
		s, _ := look(tx, m)
		sighted = &s
	}
	accepted = envelope(m)
	accepted.Digest = sighted.digest
	if !sighted.seen || !recalls(sighted.first.Seq) {
		return accepted, nil
	}
	repeat = []events.Body{events.Duplicate{Ref: accepted.Ref, MessageID: m.ID, Sender: m.Sender}}
	if sighted.first.Digest != parseDigest(accepted.Digest) {
		repeat = append(repeat, events.Finding{
			ID:  fmt.Sprintf("%s-%s-%d", events.FindingIDReused, strings.ToLower(at.Stream), at.Seq),
			Ref: accepted.Ref, Kind: events.FindingIDReused, Agent: m.Sender, Time: clock,
			Text: fmt.Sprintf("%s sent a different message under the id %.64q, which it had used before, so this %s was dropped. "+
				"Use ids that do not restart from 1, such as UUIDs.", m.Sender, m.ID, m.Word),
		})
	}
	return accepted, repeat
}

// Always recalls every message.
func Always(uint64) bool { return true }

// Apply remembers a message that was accepted at a sequence.
func Apply(tx *state.Tx, a events.Accepted, seq uint64) {
	if !digests.IsOmitted(tx) {
		digests.Put(tx, identity(a), sending{parseDigest(a.Digest), seq})
	}
}

// Sweep returns the sweep of the messages at the sequences that drops selects.
func Sweep(drops func(seq uint64) bool) state.Sweep {
	return digests.Sweep(func(_ *state.Tx, _ string, first sending) bool { return drops(first.Seq) })
}

func parseDigest(text string) (digest hash) {
	_, _ = hex.Decode(digest[:], []byte(text[:min(len(text), 2*len(digest))])) // A forged one will match nothing.
	return digest
}

func envelope(m *events.Message) events.Accepted {
	a := events.Accepted{
		Ref:  events.Ref{Channel: m.Channel, CorrelationID: m.CorrelationID},
		Word: m.Word, Sender: m.Sender, Stamp: events.Stamp{MessageID: m.ID, Via: m.Via},
	}
	if m.Source() != m.Sender {
		a.Source = m.Source()
	}
	return a
}

// identity is hashed, since an id may be longer than a key can be.
func identity(a events.Accepted) hash {
	scope, sender := a.Channel, a.Sender
	if a.Word == events.WordRefusal {
		scope = ""
	}
	if a.Source != "" {
		// Nothing proves such a source, so it must never shadow a sender's own ids.
		sender = ""
	}
	text := make([]byte, 0, 128)
	for _, part := range [...]string{scope, sender, a.Source, a.MessageID} {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return hash(sum[:])
}
