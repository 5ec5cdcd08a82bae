package events

import (
	"slices"
	"strings"
)

// A Word is what a message says.
type Word string

// The twelve words.
const (
	WordCommand  Word = "COMMAND"  // Do this.
	WordQuery    Word = "QUERY"    // Tell me this.
	WordResponse Word = "RESPONSE" // Here is the answer.
	WordDone     Word = "DONE"     // I did it.
	WordFailure  Word = "FAILURE"  // I tried and could not.
	WordDecline  Word = "DECLINE"  // I will not.
	WordHandoff  Word = "HANDOFF"  // Someone else owes it now.
	WordStatus   Word = "STATUS"   // I am still working.
	WordCancel   Word = "CANCEL"   // I no longer want it.
	WordReview   Word = "REVIEW"   // I checked the work.
	WordRefusal  Word = "REFUSAL"  // For my ledger only.
	WordEvent    Word = "EVENT"    // Data or telemetry, which obliges nobody.
)

const messageTypePrefix = "io.keepword.message."

var words = []Word{
	WordCommand, WordQuery, WordResponse, WordDone, WordFailure, WordDecline,
	WordHandoff, WordStatus, WordCancel, WordReview, WordRefusal, WordEvent,
}

// Words returns the twelve words.
func Words() []Word { return slices.Clone(words) }

// ParseWord reads a bare word or a message's CloudEvents type, in any letter
// case.
func ParseWord(s string) (Word, bool) {
	s, _ = cutPrefixFold(s, messageTypePrefix)
	for _, w := range words {
		if len(s) == len(w) && strings.EqualFold(s, string(w)) {
			return w, true
		}
	}
	return "", false
}

// Type returns the CloudEvents type of a message that says w.
func (w Word) Type() string { return messageTypePrefix + strings.ToLower(string(w)) }

func cutPrefixFold(s, prefix string) (string, bool) {
	if len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix) {
		return s[len(prefix):], true
	}
	return s, false
}
