package events

import (
	"encoding/json"
	"time"
)

// A Call is something that an agent asks of keepword, with JSON both ways. If it
// cannot be answered, the answer is {"error": {"status", "detail"}}.
type Call string

// The calls, each with its request and its answer.
const (
	CallInbox   Call = "inbox"   // [InboxRequest], [Page]
	CallChannel Call = "channel" // [ChannelRequest], [Page]
	CallTasks   Call = "tasks"   // [TasksRequest], [Tasks]
	CallClaim   Call = "claim"   // [ClaimRequest], [Claim]
	CallOutcome Call = "outcome" // [OutcomeRequest], [Resolution]
	CallReceipt Call = "receipt" // [ReceiptRequest], [Receipt]

	CallTrust     Call = "trust"     // [TrustRequest], [Trust]
	CallAvailable Call = "available" // [AvailableRequest], [Availability]
)

// Calls returns every call.
func Calls() []Call {
	return []Call{CallInbox, CallChannel, CallTasks, CallClaim, CallOutcome, CallReceipt, CallTrust, CallAvailable}
}

// Subject returns where an agent makes the call, under a prefix such as
// [DefaultPrefix].
func (c Call) Subject(prefix, agent string) string {
	return prefix + "." + string(c) + "." + EscapeName(agent)
}

const (
	// MaxWait is the longest that one call waits. A longer wait is cut to it.
	MaxWait = time.Minute
	// DefaultLease is how long a claim holds if it names no lease.
	DefaultLease = 30 * time.Second
	// FromNow is the cursor that skips everything stored so far.
	FromNow = "now"
)

// Pools says which requests an agent takes beside those that name it.
type Pools struct {
	Roles        []string `json:"roles,omitempty"`        // "welder" takes the target role:welder.
	Capabilities []string `json:"capabilities,omitempty"` // "weld" takes the target capability:weld.
	Untargeted   bool     `json:"untargeted,omitzero"`    // It takes requests with no target.
}

// Paging says where to read from. Reading changes nothing, so the cursor is the
// reader's to keep, and is good at any replica.
type Paging struct {
	After string   `json:"after,omitzero"` // A page's Next, or [FromNow]. Empty is the beginning.
	Limit int      `json:"limit,omitzero"`
	Wait  Duration `json:"wait,omitzero"` // How long to wait if there is nothing yet.
}

// An InboxRequest asks for the accepted messages that are meant for an agent or
// its pools, and for its own findings and rejections.
type InboxRequest struct {
	Pools
	Paging
}

// A ChannelRequest asks for a channel's accepted messages and findings.
type ChannelRequest struct {
	Channel string `json:"channel,omitzero"`
	Paging
}

// A Page is some items, oldest first, and the cursor that follows them.
type Page struct {
	Items []Item `json:"items"`
	Next  string `json:"next"`
}

// An Item is a Message, a Finding or a Rejection.
type Item struct {
	Message *Received `json:"message,omitzero"`
	// Commitment is the one that the message was about, as it stands now.
	Commitment *Commitment `json:"commitment,omitzero"`
	// Request is the COMMAND or QUERY that a HANDOFF passes on.
	Request *Received `json:"request,omitzero"`

	Finding   *Finding   `json:"finding,omitzero"`
	Rejection *Rejection `json:"rejection,omitzero"`
}

// A TasksRequest asks for the work that an agent could claim now.
type TasksRequest struct {
	Pools
	Limit int      `json:"limit,omitzero"`
	Wait  Duration `json:"wait,omitzero"`
	// Worker asks for one task, and for a claim on it with that Lease, as in a [ClaimRequest].
	// A call that has had to wait claims nothing, since its caller may have died meanwhile: see Held in [Tasks].
	Worker string   `json:"worker,omitzero"`
	Lease  Duration `json:"lease,omitzero"`
	// Resume asks for the tasks that the worker holds already, if there are any, newest
	// first. Set it to repeat a call whose answer was lost.
	Resume bool `json:"resume,omitzero"`
	// Reply is stored in the same step as the claim. It needs Worker, and excludes Wait and Resume.
	Reply *TaskReply `json:"reply,omitzero"`
}

// A TaskReply is a worker's last word on a task that it holds.
type TaskReply struct {
	Commitment uint64 `json:"commitment"`
	// Event is a DONE, RESPONSE, FAILURE or DECLINE of at most 16 KiB, as [Message.Encode] gives it.
	Event json.RawMessage `json:"event"`
}

// Tasks is some work, oldest first.
type Tasks struct {
	Tasks []Task `json:"tasks"`
	Held  bool   `json:"held,omitzero"` // There is one task, and it has just been claimed for the worker.
	// Replied says that the request's reply is stored. It is not if its task was no longer the worker's.
	Replied bool `json:"replied,omitzero"`
}

// A Task is a live commitment that no worker holds, with what was asked.
type Task struct {
	Commitment Commitment `json:"commitment"`
	Request    Received   `json:"request"`
	Handoff    *Received  `json:"handoff,omitzero"` // The HANDOFF that opened it, if one did.
}

// A ClaimRequest takes a task for one worker, or renews that worker's claim.
// Either is a STATUS on the record, in the agent's name.
type ClaimRequest struct {
	Commitment uint64 `json:"commitment"`
	// Worker tells apart those who share an agent's name. A random one will do.
	Worker string `json:"worker"`
	// Lease is how long until another worker of that agent may take over.
	Lease Duration `json:"lease,omitzero"`
}

// A Claim says whether the worker holds the task.
type Claim struct {
	Held bool `json:"held"`
	// Throttled says that the agent's rate allowed no renewal, so the earlier lease runs on.
	Throttled bool `json:"throttled,omitzero"`
}

// A ReceiptRequest asks what came of a message that the asker sent, by the
// sequence that it was stored under in MESSAGES.
type ReceiptRequest struct {
	Seq uint64 `json:"seq"`
}

// A Receipt says what came of a message. If it was neither accepted nor
// rejected, it was dropped as a duplicate.
type Receipt struct {
	Accepted   bool        `json:"accepted"`
	Rejection  *Rejection  `json:"rejection,omitzero"`
	Commitment *Commitment `json:"commitment,omitzero"` // The one that it opened or moved.
	Findings   []Finding   `json:"findings"`
	// Unjudged says that the attestor did not answer, so there may be more.
	Unjudged bool `json:"unjudged,omitzero"`
}
