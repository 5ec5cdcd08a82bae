// Package ledger is the rule that folds REFUSALS into one hash chain for each
// agent, and keeps what identity checks have shown and found.
//
// [Decide] reads state and returns facts; [Apply] is the only thing that changes it.
package ledger

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// Decide returns what follows from a record of REFUSALS. If it makes an entry, that
// has the id given: see [EntryID].
func Decide(tx *state.Tx, in terms.Input, entryID string) []events.Fact {
	cause := events.Cause{Stream: events.StreamRefusals, Seq: in.Seq}
	bodies := decide(tx, cause, in, entryID)
	facts := make([]events.Fact, len(bodies))
	for i, body := range bodies {
		if rejection, ok := body.(events.Rejection); ok {
			rejection.Cause, rejection.Time = cause, in.Time
			body = rejection
		}
		facts[i] = events.Fact{Time: in.Time, Cause: cause, Rules: terms.Rules(tx, 0).String(), Body: body}
		if in.Message != nil {
			facts[i].TraceParent = in.Message.TraceParent
		}
	}
	return facts
}

func decide(tx *state.Tx, cause events.Cause, in terms.Input, entryID string) []events.Body {
	enter := func(agent string, r events.Refusal) events.LedgerEntry {
		head := HeadOf(tx, agent)
		content := refusal.Content{Situation: r.Situation, Options: r.Options, Refused: r.Refused, Reason: r.Reason, Tags: r.Tags}
		entry, _ := refusal.NewEntry(content, in.Time, entryID, head.Hash).MarshalJSON() // It never fails.
		return events.LedgerEntry{Agent: agent, Index: head.Entries, Holdout: r.Holdout, Derived: content.IsDerived(), Entry: entry}
	}
	switch body := in.Body.(type) {
	case nil:
		accepted, repeat := dedupe.Admit(tx, in.Message, in.Sighting, cause, in.Time, dedupe.Always)
		if repeat != nil {
			return repeat
		}
		// These stay two facts, so that a repeat is still known for one once the entry is erased.
		return []events.Body{accepted, enter(in.Message.Sender, *in.Message.Refusal)}
	case events.RelayedRefusal:
		return []events.Body{enter(body.Agent, body.Refusal)}
	case events.ImportedEntry:
		return admitImport(tx, body)
	case events.Rejection, events.Showing, events.IdentityVerdict, events.Redaction, events.Upgrade:
		return []events.Body{body}
	}
	return nil
}

// EntryID returns the id for a sequence of REFUSALS. It is keyed by the stream's
// salt, so that nobody can confirm a guess at a holdout from the next entry.
func EntryID(salt []byte, seq uint64) string {
	mac := hmac.New(sha256.New, salt)
	mac.Write(binary.BigEndian.AppendUint64(nil, seq))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

func admitImport(tx *state.Tx, in events.ImportedEntry) []events.Body {
	var entry refusal.Entry
	err := entry.UnmarshalJSON(in.Entry)
	held, _ := recordAt(tx, in.Agent, in.Index)
	switch head := HeadOf(tx, in.Agent); {
	case err != nil || !(refusal.Record{Entry: entry, Redacted: in.Redacted}).Intact():
		err = errors.New("does not match its hash")
	case held.Entry.Hash == entry.Hash:
		return nil // The import was sent twice.
	case in.Index != head.Entries || entry.PrevHash != head.Hash:
		err = errors.New("does not extend the ledger as it then stood")
	default:
		return []events.Body{events.LedgerEntry(in)}
	}
	return []events.Body{events.Rejection{Agent: in.Agent, Field: "entry", Reason: fmt.Sprintf("entry: imported entry %d %v", in.Index+1, err)}}
}
