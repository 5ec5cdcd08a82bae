package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// A Record is what lies outside the attestor's own state. Every question is
// about the past, so its answer does not depend on when it is asked.
type Record interface {
	// Message returns the accepted message at seq, or [ErrErased].
	Message(ctx context.Context, seq uint64) (events.Message, error)
	// Artefact returns the digest stored under a name before a sequence, or "".
	// With no store to ask, it returns [attest.ErrUnverified].
	Artefact(ctx context.Context, name string, before uint64) (string, error)
	// HadMessage reports whether a channel had an accepted message before a sequence.
	HadMessage(ctx context.Context, channel string, before uint64) (bool, error)
	// History returns a page of a channel's commitments.
	History(ctx context.Context, p commitment.Past) (listing.Page[attest.Commitment], error)
	// Subtasks returns a page of a request's subtasks.
	Subtasks(ctx context.Context, q commitment.SubtasksQuery) (listing.Page[commitment.Subtask], error)
	// LastCall returns how the newest call of a tool for a request went.
	LastCall(ctx context.Context, q commitment.CallQuery) (attest.Call, error)
}

// ErrErased says that a message is no longer in the stream.
var ErrErased = errors.New("one of its messages has been erased")

// ErrSlow says that the record used up a policy's time. The DONE is judged again.
var ErrSlow = errors.New("the record was slow to answer")

var errMayBeForgotten = fmt.Errorf("it may have been forgotten, so %w", attest.ErrUnverified)

// evidence implements [attest.WorkEvidence] for one decision. It remembers a failure
// to read the record, so that a policy cannot turn it into a verdict.
type evidence struct {
	Record
	tx        *state.Tx
	channel   string
	request   uint64
	before    uint64
	forgotten uint64 // The last sequence that is.
	err       error
}

func (e *evidence) note(ctx context.Context, err error) error {
	// Running out of its own time is the policy's failure, and not the record's.
	if !errors.Is(err, attest.ErrUnverified) && ctx.Err() == nil {
		e.err = cmp.Or(e.err, err)
	}
	return err
}

func (e *evidence) Artefact(ctx context.Context, name string) (string, error) {
	digest, err := e.Record.Artefact(ctx, name, e.before)
	return digest, e.note(ctx, err)
}

func (e *evidence) Predates(ctx context.Context, name string) (bool, error) {
	digest, err := e.Record.Artefact(ctx, name, e.request)
	return digest != "", e.note(ctx, err)
}

func (e *evidence) LastCall(ctx context.Context, tool string) (attest.Call, error) {
	call, err := e.Record.LastCall(ctx, commitment.NewCallQuery(e.request, tool, e.before))
	return call, e.note(ctx, err)
}

func (e *evidence) HadMessage(ctx context.Context, channel string) (bool, error) {
	if events.CheckName(channel) != nil {
		return false, nil //nolint:nilerr // No channel has such a name.
	}
	had, err := e.Record.HadMessage(ctx, channel, e.before)
	return had, e.note(ctx, err)
}

func (e *evidence) Commitments(ctx context.Context, correlationID string) iter.Seq2[attest.Commitment, error] {
	return history(ctx, e.channel, correlationID, func(ctx context.Context, f listing.Filter) (listing.Page[attest.Commitment], error) {
		page, err := e.History(ctx, commitment.Past{Filter: f, Before: e.before, Forgotten: e.forgotten})
		if err == nil && e.forgotten > 0 && correlationID != "" && len(page.Rows) == 0 && f.After == "" {
			err = errMayBeForgotten
		}
		return page, e.note(ctx, err)
	})
}

func (e *evidence) Attestations(ctx context.Context, correlationID string) iter.Seq2[events.Attestation, error] {
	return history(ctx, e.channel, correlationID, func(_ context.Context, f listing.Filter) (listing.Page[events.Attestation], error) {
		return List(e.tx, f), e.tx.Err()
	})
}

func history[V any](ctx context.Context, channel, correlationID string, page listing.Fetch[V]) iter.Seq2[V, error] {
	if correlationID != "" && events.CheckName(correlationID) != nil {
		return func(func(V, error) bool) {}
	}
	return listing.All(ctx, listing.Filter{Channel: channel, CorrelationID: correlationID, Newest: true, Limit: 32}, page)
}

// pendingUnder returns the newest commitment under an id, if its check is pending.
func (e *evidence) pendingUnder(ctx context.Context, correlationID string) uint64 {
	for c, err := range e.Commitments(ctx, correlationID) {
		if err == nil && pending.Has(e.tx, c.ID) {
			return c.ID
		}
		break
	}
	return 0
}
