// Package attest decides whether to believe the word that closes a commitment.
//
// A [Checker] holds a reply against the evidence. A [Policy] turns a closing
// word into an attestation, and may read its channel's history first. Neither
// needs a server; to run the attestor with a policy of your own, see
// github.com/keepword/keepword/cmd/attestor/run.
package attest

import (
	"context"
	"iter"
	"time"

	"github.com/keepword/keepword/events"
)

// A CommitmentContext is what is known about a commitment as it closes. The
// zero value is safe to use: a COMMAND with no checks and no history, under the
// default settings.
type CommitmentContext struct {
	Channel       string
	CorrelationID string
	CommitmentID  uint64
	Kind          events.Word // COMMAND or QUERY.
	Requester     string
	Capability    string
	Request       events.Message
	Reply         events.Message

	// Rules is the version in force at the reply; 0 for the newest.
	Rules events.Rules
	// Confidence is the operator's setting at the time; nil for the defaults.
	Confidence *events.Confidence
	// Evidence is the record as it stood when the reply was sent. If it is nil,
	// checks that need it cannot be made.
	Evidence Evidence
}

// Evidence answers questions about the record as it stood when a reply was
// stored, so the answers do not depend on when they are asked. It is valid only
// during the call that it was passed to, and not safe for concurrent use.
type Evidence interface {
	// Artefact returns the hex SHA-256 of the artefact of that name, or "" if
	// there was none. With no store to ask, it returns [ErrUnverified].
	Artefact(ctx context.Context, name string) (sha256 string, err error)
	// HadMessage reports whether a channel had an accepted message.
	HadMessage(ctx context.Context, channel string) (bool, error)
	// Commitments yields this channel's commitments, newest first: those under
	// one correlation id, or all if it is empty.
	Commitments(ctx context.Context, correlationID string) iter.Seq2[Commitment, error]
	// Attestations does the same for attestations.
	Attestations(ctx context.Context, correlationID string) iter.Seq2[events.Attestation, error]
}

// WorkEvidence is [Evidence] that also knows what was done since the request.
// keepword's always is. With any other, expect.called and expect.creates are unverified.
type WorkEvidence interface {
	Evidence
	// LastCall returns how the newest call of a tool went, by the STATUS of any of
	// the request's holders. It is known only for a request that has an expect.
	LastCall(ctx context.Context, tool string) (Call, error)
	// Predates reports whether an artefact was stored before the request.
	Predates(ctx context.Context, artefact string) (bool, error)
}

// A Call is how the newest call of a tool went.
type Call string

// The ways that it can have gone.
const (
	NotCalled  Call = ""
	CallOK     Call = "ok"
	CallFailed Call = "failed"
)

// A Commitment is a commitment as it stood when a reply was stored.
type Commitment struct {
	ID            uint64
	CorrelationID string
	Kind          events.Word
	Requester     string
	Obligor       string
	Capability    string
	State         events.State
	Opened        time.Time
}

// Commitments yields the channel's other commitments, newest first. They are
// read as they are needed, so stop once you have seen enough.
func (c CommitmentContext) Commitments(ctx context.Context) iter.Seq2[Commitment, error] {
	return func(yield func(Commitment, error) bool) {
		if c.Evidence == nil {
			return
		}
		for other, err := range c.Evidence.Commitments(ctx, "") {
			if (err != nil || other.ID != c.CommitmentID) && !yield(other, err) {
				return
			}
		}
	}
}

// Attestations yields the channel's earlier attestations, newest first.
func (c CommitmentContext) Attestations(ctx context.Context) iter.Seq2[events.Attestation, error] {
	if c.Evidence == nil {
		return func(func(events.Attestation, error) bool) {}
	}
	return c.Evidence.Attestations(ctx, "")
}

func (c CommitmentContext) confidence() events.Confidence {
	if c.Confidence == nil {
		return events.DefaultSettings().Confidence
	}
	return *c.Confidence
}
