package events

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// The limits of one message.
const (
	MaxSize  = 256 << 10 // bytes
	MaxDepth = 64        // levels of nesting, the event's own object included
)

// DefaultChannel is the channel of a message that names none.
const DefaultChannel = "main"

// A Message is what one agent says. Fields that do not belong to its word are
// zero.
type Message struct {
	ID            string
	Word          Word
	Sender        string
	Channel       string
	CorrelationID string
	Time          time.Time // The sender's claim; on the bus it decides nothing.
	Via           string    // Who sent it in the sender's name, if anyone did.
	TraceParent   string    // The W3C trace context, if it has a valid one.
	InReplyTo     string    // The ID of the COMMAND or QUERY that a reply answers.
	AgentVersion  string    // A name for the sender's build, prompt or model.
	Inferred      bool      // An adapter chose the word, and the agent did not say it.

	Content    string
	Target     string        // COMMAND, QUERY, HANDOFF
	Deadline   time.Time     // COMMAND, QUERY
	Timeout    time.Duration // COMMAND, QUERY
	Parent     string        // COMMAND, QUERY
	MinTrust   float64       // COMMAND, QUERY: the trust that a pool's task is offered at.
	Capability string        // COMMAND
	Expect     Expect        // COMMAND
	Tool       *ToolCall     // STATUS
	Artefacts  []Artefact    // DONE
	Token      string        // DONE
	Refusal    *Refusal      // DECLINE, REFUSAL; nil unless it is valid
	Verdict    Opinion       // REVIEW
	Drawn      bool          // REVIEW: the DONE was drawn at random from those that had no check or review.
	Usage      Usage         // STATUS, HANDOFF, RESPONSE, DONE, FAILURE

	// What follows is set only by decoding.
	origin     string         // The source, where that is not the sender.
	data       jsontext.Value // Compact, with sorted keys.
	within     time.Duration  // The deadline, if it was given as a duration.
	zoneless   bool
	noContent  bool
	refusalErr error
}

// Expect says what must be true for a COMMAND's DONE to be believed.
type Expect struct {
	Artefact    string    `json:"artefact,omitzero"`     // The artefact store has this name.
	Channel     string    `json:"channel,omitzero"`      // This channel had a message.
	Fulfilled   string    `json:"fulfilled,omitzero"`    // The commitment under this id was kept.
	TokenSHA256 string    `json:"token_sha256,omitzero"` // The DONE's token has this digest.
	Contains    string    `json:"contains,omitzero"`     // The DONE's content has this text.
	Called      ToolNames `json:"called,omitzero"`       // The newest call of each of these tools went well.
	Creates     string    `json:"creates,omitzero"`      // This artefact was stored after the request, and is not empty.
}

// IsZero reports whether e has no check.
func (e Expect) IsZero() bool { return e == Expect{} }

// Independent reports whether e has a check other than Called, which rests on
// the obligor's own STATUS and so cannot speak for its DONE.
func (e Expect) Independent() bool {
	return cmp.Or(e.Artefact, e.Channel, e.Fulfilled, e.TokenSHA256, e.Contains, e.Creates) != ""
}

// An Artefact is something that a DONE says it made.
type Artefact struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256,omitzero"` // Lower-case hex; empty if not claimed.
}

// Elsewhere reports whether a is outside the artefact store, where keepword
// neither fetches nor checks it.
func (a Artefact) Elsewhere() bool { return strings.Contains(a.Name, "://") }

// An Opinion is the verdict of a REVIEW.
type Opinion string

// The verdicts of a REVIEW.
const (
	Endorse   Opinion = "endorse"
	Challenge Opinion = "challenge"
)

// A Refusal is a choice that an agent would not make.
type Refusal struct {
	Situation string   `json:"situation"`
	Options   []string `json:"options"`
	Refused   string   `json:"refused"`
	Reason    string   `json:"reason"`
	Tags      []string `json:"tags,omitempty"`
	Holdout   bool     `json:"holdout,omitzero"` // Keep it secret, to probe the agent with.
}

func (r Refusal) validate() error {
	switch {
	case blank(r.Situation):
		return invalid("data.refusal.situation", "must not be blank")
	case !slices.ContainsFunc(r.Options, func(o string) bool { return o != r.Options[0] }):
		return invalid("data.refusal.options", "must hold two or more different options")
	case !slices.Contains(r.Options, r.Refused):
		return invalid("data.refusal.refused", "must be one of the options")
	case blank(r.Reason):
		return invalid("data.refusal.reason", "must not be blank")
	}
	return nil
}

// Source returns the event's source attribute. It is the sender, except in
// Qhorus's events.
func (m Message) Source() string {
	if m.origin != "" {
		return m.origin
	}
	return m.Sender
}

// Data returns a decoded message's data as compact JSON with sorted keys,
// unknown fields included.
func (m Message) Data() []byte { return slices.Clone(m.data) }

// Text returns what Expect.Contains is looked for in: the content, or the JSON
// text of the data if the message was sent without content.
func (m Message) Text() string {
	if m.noContent && m.Content == "" {
		return string(m.data)
	}
	return m.Content
}

// DeadlineFrom returns the deadline of a request that was made at a time. It is
// Deadline, unless a decoded message gave a duration in its place.
func (m Message) DeadlineFrom(requested time.Time) time.Time {
	switch deadline := requested.Add(m.within); {
	case m.within == 0:
		return m.Deadline
	case deadline.After(lastTime):
		return lastTime
	default:
		return deadline
	}
}

// Zoneless reports whether a decoded message's time named no zone, and so was read as UTC.
func (m Message) Zoneless() bool { return m.zoneless }

// HasData reports whether a decoded message has data other than an empty object.
func (m Message) HasData() bool { return len(m.data) > 0 && string(m.data) != "{}" }

// RefusalError says why a decoded DECLINE's refusal was left out. It is nil if
// the refusal was valid or there was none.
func (m Message) RefusalError() error { return m.refusalErr }

// Digest identifies what a decoded message says: its word, its correlation id
// and its data as a JSON value. It is 32 hex digits.
func (m Message) Digest() string {
	said := append(make([]byte, 0, 512), m.Word...)
	said = append(append(append(said, 0), m.CorrelationID...), 0)
	if hasNumber(m.data) {
		// The data is valid JSON, so this cannot fail. It makes 1.0 and 1 alike.
		data, _ := jsontext.AppendFormat(nil, m.data, jsontext.CanonicalizeRawFloats(true))
		said = append(said, data...)
	} else {
		said = append(said, m.data...)
	}
	sum := sha256.Sum256(said)
	return hex.EncodeToString(sum[:16])
}

// An InvalidError says why an event is not a message. Sending the same event
// again gives the same error. It never quotes the message's content.
type InvalidError struct {
	Field  string // Such as "source" or "data.timeout"; "event" for the whole.
	Reason string
}

func (e *InvalidError) Error() string { return e.Field + ": " + e.Reason }

func invalid(field, format string, args ...any) error {
	return &InvalidError{Field: field, Reason: fmt.Sprintf(format, args...)}
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
