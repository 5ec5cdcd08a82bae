package events

import "time"

// A State is how far a commitment has come.
type State string

// The states of a commitment.
const (
	StateOpen         State = "OPEN"
	StateAcknowledged State = "ACKNOWLEDGED"
	StateFulfilled    State = "FULFILLED"
	StateFailed       State = "FAILED"
	StateDeclined     State = "DECLINED"
	StateDelegated    State = "DELEGATED"
	StateCancelled    State = "CANCELLED"
	StateExpired      State = "EXPIRED"
)

// Live reports whether a commitment in this state is still owed.
func (s State) Live() bool { return s == StateOpen || s == StateAcknowledged }

// A Commitment is what one agent owes another. Its ID is the sequence of the
// COMMAND, QUERY or HANDOFF that opened it.
type Commitment struct {
	ID uint64 `json:"id"`
	Ref
	Kind       Word   `json:"kind"`
	Requester  string `json:"requester"`
	Obligor    string `json:"obligor"`       // Empty while unclaimed.
	Pool       string `json:"pool,omitzero"` // A target that starts role: or capability:.
	State      State  `json:"state"`
	Capability string `json:"capability,omitzero"`
	// MinTrust is the trust that the request asks of whoever is offered it from a pool.
	MinTrust float64 `json:"min_trust,omitzero"`
	// AgentVersion is the last that the obligor gave in a reply.
	AgentVersion string `json:"agentversion,omitzero"`

	// Request is the sequence of the COMMAND or QUERY. Hand-offs keep it.
	Request uint64 `json:"request"`
	// Parent is the Request of the commitment that this one serves.
	Parent uint64 `json:"parent,omitzero"`
	// Previous and HandedBy name the commitment and agent whose HANDOFF opened it.
	Previous uint64 `json:"previous,omitzero"`
	HandedBy string `json:"handed_by,omitzero"`
	// Reassigned says that this HANDOFF was the requester's, and not the obligor's.
	Reassigned bool `json:"reassigned,omitzero"`
	// Holds says that it holds its parent's clock while it is live. Waiting says that
	// some child holds this one's, so that only its deadline can make it due.
	Holds   bool `json:"holds,omitzero"`
	Waiting bool `json:"waiting,omitzero"`
	// Unclaimed says that it opened with no obligor, whoever has claimed it since.
	Unclaimed bool `json:"unclaimed,omitzero"`
	// Expects says that the request has checks for its DONE.
	Expects bool `json:"expects,omitzero"`
	// Verifiable says that one of them does not rest on the obligor's own STATUS. Rules 1 never set it.
	Verifiable bool `json:"verifiable,omitzero"`
	// Acknowledged and Closed are the sequences of the first STATUS and of the
	// record that ended it.
	Acknowledged uint64 `json:"acknowledged,omitzero"`
	Closed       uint64 `json:"closed,omitzero"`

	// TraceParent is the request's trace context, if it had one.
	TraceParent string `json:"traceparent,omitzero"`

	Opened   time.Time `json:"opened"`
	Deadline time.Time `json:"deadline,omitzero"`
	Timeout  Duration  `json:"timeout,omitzero"`
	Due      time.Time `json:"due,omitzero"`
	Stalls   time.Time `json:"stalls,omitzero"` // When it will count as stalled.
	Stalled  bool      `json:"stalled,omitzero"`

	// Only answers to queries have the rest.
	Ended     time.Time `json:"ended,omitzero"`      // When it closed.
	Asked     time.Time `json:"asked,omitzero"`      // When the request was made, if a hand-off opened this one.
	Resumed   time.Time `json:"resumed,omitzero"`    // When it last had a STATUS, if that was after it stalled.
	Retried   bool      `json:"retried,omitzero"`    // It FAILED, and a later request under its correlation id stands for it.
	WaitingOn string    `json:"waiting_on,omitzero"` // Why it is offered to nobody.
}

// A Stamp tells one accepted message from any other.
type Stamp struct {
	MessageID string `json:"message_id"`
	Source    string `json:"source,omitzero"` // Only where it is not the sender.
	Via       string `json:"via,omitzero"`
	Digest    string `json:"digest"`
}

// Accepted says that a message was valid and new. It is a fact of its own only
// if there is no [Transition] or [Review] to carry the stamp: see [Fact.Accepted].
type Accepted struct {
	Ref
	Word   Word   `json:"word"`
	Sender string `json:"sender"`
	Stamp
	// Late says that it replies to an earlier request under its id, and not to the newest.
	Late bool `json:"late,omitzero"`
}

// Accepted returns the message that f records as accepted. Each accepted message
// has exactly one such fact.
func (f Fact) Accepted() (Accepted, bool) {
	switch body := f.Body.(type) {
	case Accepted:
		return body, true
	case Transition:
		return Accepted{Ref: body.Ref, Word: body.Word, Sender: body.Agent, Stamp: body.Stamp}, body.Stamp.Digest != ""
	case Review:
		return Accepted{Ref: body.Ref, Word: WordReview, Sender: body.Reviewer, Stamp: body.Stamp}, body.Stamp.Digest != ""
	}
	return Accepted{}, false
}

// Duplicate records that a message was dropped for repeating an earlier id.
type Duplicate struct {
	Ref
	MessageID string `json:"message_id"`
	Sender    string `json:"sender"`
}

// A Rejection says why a stored record is not a message.
type Rejection struct {
	Cause
	Time    time.Time `json:"time,omitzero"`
	Channel string    `json:"channel,omitzero"` // As far as the NATS subject tells.
	Agent   string    `json:"agent,omitzero"`
	Field   string    `json:"field"`
	Reason  string    `json:"reason"`
}

// A Transition is a commitment opening or changing. It carries the commitment
// as it is afterwards.
type Transition struct {
	Commitment
	// Word is the word that did it. It is empty for expiry and for the
	// operator's cancellation.
	Word Word `json:"word,omitzero"`
	// Agent is who said the word, or whom an expiry is held against, if anyone.
	Agent string `json:"agent,omitzero"`
	// Cites says that a DONE lists artefacts, and Reasoned that a DECLINE says why.
	Cites    bool `json:"cites,omitzero"`
	Reasoned bool `json:"reasoned,omitzero"`
	// Inferred says that an adapter chose the word.
	Inferred bool `json:"inferred,omitzero"`
	// News says that a STATUS shows progress, and Takeover that by it a worker takes
	// over another's lapsed claim.
	News     bool `json:"news,omitzero"`
	Takeover bool `json:"takeover,omitzero"`
	// Tool is the call that a STATUS reports, if its request has checks.
	Tool ToolOutcome `json:"tool,omitzero"`
	// HasSubtasks says that a DONE is for a request that has had subtasks.
	HasSubtasks bool `json:"has_subtasks,omitzero"`
	// Excuse is why an expiry is held against nobody, if it has such a cause.
	Excuse Excuse `json:"excuse,omitzero"`
	// Stamp is on the first transition that a message causes.
	Stamp Stamp `json:"accepted,omitzero"`
}

// A ToolOutcome is a [ToolCall] without its text.
type ToolOutcome struct {
	Digest string `json:"digest"` // Of the tool's name.
	OK     bool   `json:"ok"`
}

// An Excuse is a cause of an expiry that is not the obligor's doing.
type Excuse string

// The excuses.
const (
	ExcuseRequester Excuse = "requester" // The requester left too little time.
	ExcuseOutage    Excuse = "outage"    // keepword was down at the due time.
)

// A Review is a valid REVIEW, with the commitment that it is about.
type Review struct {
	Commitment
	Reviewer string  `json:"reviewer"`
	Verdict  Opinion `json:"verdict"`
	Inferred bool    `json:"inferred,omitzero"` // An adapter chose the word.
	Drawn    bool    `json:"drawn,omitzero"`    // The DONE was drawn at random.
	Stamp    Stamp   `json:"accepted"`
}

// A Decline says that the DECLINE which caused it belongs in its sender's
// ledger. If it has no refusal of its own, Request and Kind say what it declined.
type Decline struct {
	Ref
	Agent   string `json:"agent"`
	Request uint64 `json:"request,omitzero"`
	Kind    Word   `json:"kind,omitzero"`
}

func (Accepted) factName() string   { return "accepted" }
func (Duplicate) factName() string  { return "duplicate" }
func (Rejection) factName() string  { return "rejection" }
func (Transition) factName() string { return "transition" }
func (Review) factName() string     { return "review" }
func (Decline) factName() string    { return "decline" }
