package events

import "slices"

// An OutcomeRequest asks how a request ended, through any hand-offs, and how
// that was judged.
type OutcomeRequest struct {
	Ref
	// MessageID is the id of the asker's own COMMAND or QUERY. Without it, the
	// newest request under the correlation id is meant.
	MessageID string   `json:"message_id,omitzero"`
	Wait      Duration `json:"wait,omitzero"`
	// VerdictWait is how long after a DONE its verdict is still [JudgementPending].
	// The default is as long as its checks may take, and 10 seconds more.
	VerdictWait Duration `json:"verdict_wait,omitzero"`
	// Progress ends the wait as soon as a STATUS past the sequence After says something.
	Progress bool   `json:"progress,omitzero"`
	After    uint64 `json:"after,omitzero"`
}

// A Judgement is what a request has come to, for its asker.
type Judgement string

// The judgements. Only one of them says that the work may be relied on.
const (
	JudgementOpen       Judgement = "open"       // It is still owed.
	JudgementPending    Judgement = "pending"    // It has closed, and there is more to wait for.
	JudgementKept       Judgement = "kept"       // A QUERY was answered, or a DONE was judged and nothing speaks against it.
	JudgementBroken     Judgement = "broken"     // It ended in another way, or its DONE was false.
	JudgementUnverified Judgement = "unverified" // Its DONE could be neither borne out nor shown false.
	JudgementOverdue    Judgement = "not_judged" // The verdict did not come in time. It may yet.
)

// Final reports whether an asker has nothing more to wait for.
func (j Judgement) Final() bool { return j != JudgementOpen && j != JudgementPending }

// A Resolution is what a request has come to. Its judgement is not final if the
// wait ran out.
type Resolution struct {
	Judgement Judgement `json:"judgement,omitzero"`
	// Why says in plain words why it is not kept, or what it is waiting on.
	Why        string     `json:"why,omitzero"`
	Commitment Commitment `json:"commitment"`
	Reply      *Received  `json:"reply,omitzero"` // The message that closed it, if one did.
	// Findings are the attestor's about that reply, such as false_done.
	Findings    []Finding     `json:"findings"`
	Attestation *Attestation  `json:"attestation,omitzero"`
	Checks      []CheckResult `json:"checks,omitempty"`
	// Unjudged says that the attestor has given no verdict, so there may be more.
	Unjudged bool `json:"unjudged,omitzero"`
	// Progress has the STATUS messages that were asked for, oldest first.
	Progress []Received `json:"progress,omitempty"`
}

// Kept reports whether the request was fulfilled and, if it was a COMMAND, its
// DONE was judged with nothing against it.
func (r Resolution) Kept() bool {
	if r.Judgement != "" {
		return r.Judgement == JudgementKept
	}
	// The first release gives no judgement.
	against := slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == FindingFalseDone || f.Kind == FindingUnverified })
	onlyTalk := r.Reply != nil && r.Reply.Word == WordResponse
	return r.Commitment.State == StateFulfilled && (r.Commitment.Kind != WordCommand || !against && !onlyTalk && !r.Unjudged)
}
