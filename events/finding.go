package events

import "time"

// A FindingKind says what went wrong.
type FindingKind string

// The kinds of finding. docs/protocol.md says when each is made, and later
// rules add more.
const (
	FindingFalseDone            FindingKind = "false_done"
	FindingExpired              FindingKind = "expired"
	FindingStalled              FindingKind = "stalled"
	FindingWrongWord            FindingKind = "wrong_word"
	FindingUnverified           FindingKind = "unverified"
	FindingUnfinishedSubtask    FindingKind = "unfinished_subtask"
	FindingHandoffLoop          FindingKind = "handoff_loop"
	FindingDelegationLoop       FindingKind = "delegation_loop"
	FindingCrashLoop            FindingKind = "crash_loop"
	FindingNoProgress           FindingKind = "no_progress"
	FindingOrphanedSubtask      FindingKind = "orphaned_subtask"
	FindingWrongSender          FindingKind = "wrong_sender"
	FindingIDReused             FindingKind = "id_reused"
	FindingDuplicateCorrelation FindingKind = "duplicate_correlation"
	FindingLateReply            FindingKind = "late_reply"
	FindingAlreadyClosed        FindingKind = "already_closed"
	FindingOrphanReply          FindingKind = "orphan_reply"
	FindingInvalidReview        FindingKind = "invalid_review"
	FindingInvalidRefusal       FindingKind = "invalid_refusal"
)

// findingTitles has every kind, the most pressing first.
var findingTitles = []struct {
	kind  FindingKind
	title string
}{
	{FindingFalseDone, "False DONE"},
	{FindingExpired, "Expired"},
	{FindingStalled, "Stalled"},
	{FindingWrongWord, "Wrong word"},
	{FindingUnverified, "Could not be verified"},
	{FindingUnfinishedSubtask, "DONE with a subtask unfinished"},
	{FindingHandoffLoop, "Handed off in a loop"},
	{FindingDelegationLoop, "Delegated in a loop"},
	{FindingCrashLoop, "Workers keep dying on it"},
	{FindingNoProgress, "STATUS with no progress"},
	{FindingOrphanedSubtask, "Work for a task that has ended"},
	{FindingWrongSender, "Wrong sender"},
	{FindingIDReused, "Message id used again"},
	{FindingDuplicateCorrelation, "Correlation id still in use"},
	{FindingLateReply, "Late reply"},
	{FindingAlreadyClosed, "Reply after it had closed"},
	{FindingOrphanReply, "Reply to nothing"},
	{FindingInvalidReview, "Invalid review"},
	{FindingInvalidRefusal, "Invalid refusal"},
}

// FindingKinds returns every kind of finding, the most pressing first.
func FindingKinds() (kinds []FindingKind) {
	for _, t := range findingTitles {
		kinds = append(kinds, t.kind)
	}
	return kinds
}

// Title names the kind for a person. A kind of a later release is its own title.
func (k FindingKind) Title() string {
	for _, t := range findingTitles {
		if t.kind == k {
			return t.title
		}
	}
	return string(k)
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
	// Inferred says that an adapter chose the word that caused it, as Text does too.
	Inferred bool `json:"inferred,omitzero"`

	// Acknowledged is the operator's reason for setting it aside. Only answers
	// to queries have it; the fact itself is never rewritten.
	Acknowledged string `json:"acknowledged,omitzero"`
	// Settled says what has since made it needless to act on. Only answers to queries have it.
	Settled string `json:"settled,omitzero"`
	// HeldAgainst is whose fault an expiry is, if that is another than Agent: whoever
	// handed it off too late, or to nobody. Only answers to queries have it.
	HeldAgainst string `json:"held_against,omitzero"`
	// Detail is what the checks that a DONE did not pass expected or said. Only
	// answers to queries have it, and a list only if asked.
	Detail string `json:"detail,omitzero"`
}

func (Finding) factName() string { return "finding" }
