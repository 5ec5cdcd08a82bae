package commitment

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// superseded has the last commitment of each request whose correlation id has been used again.
var superseded = state.NewTable[uint64]("superseded", requestKey.key)

// unanswered has each request that was taken from an agent or a worker, who may answer it at any time
// after. It is never swept, so that such a reply cannot count for a later request under the
// same id. Its keys are digests, and tell nothing of what is forgotten.
var unanswered = state.NewTable[struct{}]("unanswered", func(r requestKey) string { return digest(r.key()) })

type requestKey struct {
	events.Ref
	messageID string // As its digest.
}

func (r requestKey) key() string { return state.Key(listing.RefKey(r.Ref), r.messageID) }

// An opening is what a commitment does not tell of the message that opened it.
type opening struct {
	MessageID string // As its digest; only for a request, and from rules 2 on.
	Inferred  bool
	Run       uint64    // If its correlation id had been used: the first such request since that was last forgotten.
	Asked     time.Time // When its request was made; only for a hand-off.
}

func openingOf(tx *state.Tx, t *events.Transition, rules events.Rules) opening {
	o := opening{Inferred: t.Inferred}
	if t.Previous != 0 {
		previous, _ := commitments.Get(tx, t.Previous)
		o.Asked = cmp.Or(previous.Opening.Asked, previous.Opened)
	}
	if rules >= events.Rules2 && t.Previous == 0 {
		o.MessageID = digest(t.Stamp.MessageID)
	}
	return o
}

// digest stands for text that may be too long for a key, or that a fact must not repeat.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// supersede remembers the request that came to last, as a new one takes its correlation id.
func supersede(tx *state.Tx, last events.Commitment) {
	if first, _ := commitments.Get(tx, last.Request); first.Opening.MessageID != "" {
		superseded.Put(tx, requestKey{last.Ref, first.Opening.MessageID}, last.ID)
	}
}

// isTakenAway reports whether a commitment has just expired, been cancelled or been given to another.
func isTakenAway(c *events.Commitment) bool {
	return c.State == events.StateExpired || c.State == events.StateCancelled || c.State == events.StateOpen && c.Reassigned
}

func noteUnanswered(tx *state.Tx, c *events.Commitment) {
	if first, _ := commitments.Get(tx, c.Request); first.Opening.MessageID != "" {
		unanswered.Put(tx, requestKey{c.Ref, first.Opening.MessageID}, struct{}{})
	}
}

// isInRunOf reports whether an earlier commitment came before a later one under the same id, with no
// forgetting of that id in between. A late reply to it is known for one for as long as the later is.
func isInRunOf(tx *state.Tx, earlier, later uint64) bool {
	r, _ := commitments.Get(tx, later)
	return r.Opening.Run != 0 && r.Opening.Run <= earlier
}

// answersEarlier reports whether m replies to an earlier request than that of the
// newest commitment, and makes the finding if it does.
func (d *decision) answersEarlier(m *events.Message, newest *events.Commitment) bool {
	if m.InReplyTo == "" || m.Word == events.WordCancel {
		return false
	}
	id := digest(m.InReplyTo)
	if first, _ := commitments.Get(d.tx, newest.Request); first.Opening.MessageID == id {
		return false
	}
	request := requestKey{refOf(m), id}
	earlier, ok := superseded.Get(d.tx, request)
	if !ok || !isInRunOf(d.tx, earlier, newest.ID) {
		if newest.ID == 0 || !unanswered.Has(d.tx, request) {
			return false
		}
		earlier = 0 // It is forgotten.
	}
	d.late = true
	d.find(events.FindingLateReply, earlier, "%s sent %s for an earlier request under %q, which had closed, so the newest one is as it was. "+
		"To answer that, give its id as inreplyto.", m.Sender, m.Word, m.CorrelationID)
	return true
}
