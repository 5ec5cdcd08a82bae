// Package dedupe is the rule that a message is taken once, however often and
// however late it is sent again.
package dedupe

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// digests holds what each message said, by its identity.
var digests = state.NewTable[string]("seen")

// Admit returns [events.Accepted] for a new message. For a repeat it returns
// [events.Duplicate], and a finding too if the repeat says something else.
func Admit(tx *state.Tx, m *events.Message, at events.Cause, clock time.Time) (out []events.Body, isNew bool) {
	accepted := envelope(m)
	accepted.Digest = m.Digest()
	digest, seen := digests.Get(tx, identity(accepted))
	if !seen {
		return []events.Body{accepted}, true
	}
	out = []events.Body{events.Duplicate{Ref: accepted.Ref, MessageID: m.ID, Sender: m.Sender}}
	if digest != accepted.Digest {
		out = append(out, events.Finding{
			ID:  fmt.Sprintf("%s-%s-%d", events.FindingIDReused, strings.ToLower(at.Stream), at.Seq),
			Ref: accepted.Ref, Kind: events.FindingIDReused, Agent: m.Sender, Time: clock,
			Text: fmt.Sprintf("%s sent a different message under the id %.64q, which it had used before, so this %s was dropped. "+
				"Use ids that do not restart from 1, such as UUIDs.", m.Sender, m.ID, m.Word),
		})
	}
	return out, false
}

// Seen reports whether [Admit] would drop m.
func Seen(tx *state.Tx, m *events.Message) bool { return digests.Has(tx, identity(envelope(m))) }

// Apply remembers an accepted message.
func Apply(tx *state.Tx, a events.Accepted) { digests.Put(tx, identity(a), a.Digest) }

func envelope(m *events.Message) events.Accepted {
	a := events.Accepted{
		Ref:       events.Ref{Channel: m.Channel, CorrelationID: m.CorrelationID},
		MessageID: m.ID, Word: m.Word, Sender: m.Sender, Via: m.Via,
	}
	if m.Source() != m.Sender {
		a.Source = m.Source()
	}
	return a
}

// identity is hashed, since an id may be longer than a key can be.
func identity(a events.Accepted) string {
	scope, sender := a.Channel, a.Sender
	if a.Word == events.WordRefusal {
		scope = ""
	}
	if a.Source != "" {
		// Nothing proves such a source, so it must never shadow a sender's own ids.
		sender = ""
	}
	sum := sha256.Sum256(fmt.Appendf(make([]byte, 0, 128), "%s\x00%s\x00%d\x00%s%s", scope, sender, len(a.Source), a.Source, a.MessageID))
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}
