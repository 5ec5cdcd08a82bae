package events

import "time"

// A FindingKind says what went wrong.
type FindingKind string

// The kinds of finding. docs/protocol.md says when each is made.
const (
	FindingFalseDone            FindingKind = "false_done"
	FindingExpired              FindingKind = "expired"
	FindingStalled              FindingKind = "stalled"
	FindingWrongWord            FindingKind = "wrong_word"
	FindingUnverified           FindingKind = "unverified"
	FindingUnfinishedSubtask    FindingKind = "unfinished_subtask"
	FindingHandoffLoop          FindingKind = "handoff_loop"
	FindingWrongSender          FindingKind = "wrong_sender"
	FindingIDReused             FindingKind = "id_reused"
	FindingDuplicateCorrelation FindingKind = "duplicate_correlation"
	FindingLateReply            FindingKind = "late_reply"
	FindingAlreadyClosed        FindingKind = "already_closed"
	FindingOrphanReply          FindingKind = "orphan_reply"
	FindingInvalidReview        FindingKind = "invalid_review"
	FindingInvalidRefusal       FindingKind = "invalid_refusal"
)

// FindingKinds returns every kind of finding, the most pressing first.
func FindingKinds() []FindingKind {
	return []FindingKind{
		FindingFalseDone, FindingExpired, FindingStalled, FindingWrongWord, FindingUnverified,
		FindingUnfinishedSubtask, FindingHandoffLoop, FindingWrongSender, FindingIDReused,
		FindingDuplicateCorrelation, FindingLateReply, FindingAlreadyClosed, FindingOrphanReply,
		FindingInvalidReview, FindingInvalidRefusal,
	}
}

// A Finding is something that needs attention.
type Finding struct {
	ID string `json:"id"`
	Ref
	Kind       FindingKind `json:"kind"`
	Agent      string      `json:"agent"`
	Commitment uint64      `json:"commitment,omitzero"`
	Time       time.Time   `json:"time"`
	Text       string      `json:"text"` // What happened and what to do instead, in plain sentences.

	// Acknowledged is the operator's reason for setting it aside. Only answers
	// to queries have it; the fact itself is never rewritten.
	Acknowledged string `json:"acknowledged,omitzero"`
}

func (Finding) factName() string { return "finding" }
