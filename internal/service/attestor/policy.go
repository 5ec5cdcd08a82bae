package attestor

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/pipeline"
)

// policyTimeout is when a user's policy finds its context done.
const policyTimeout = 30 * time.Second

// watched bounds a user's policy in time, and logs how it fails. It is also the record
// that the policy asks, so that it can tell whose slowness used the time up.
type watched struct {
	pipeline.Record
	waited atomic.Int64 // For the record, in the decision in hand.
	policy attest.Policy
	log    zerolog.Logger
}

func (w *watched) Decide(ctx context.Context, word events.Word, agent string, c attest.CommitmentContext) (attest.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, policyTimeout)
	defer cancel()
	w.waited.Store(0)
	failed := func() *zerolog.Event {
		return w.log.Error().Str("channel", c.Channel).Str("correlation_id", c.CorrelationID)
	}
	defer func() {
		if v := recover(); v != nil {
			failed().Any("panic", v).Bytes("stack", debug.Stack()).Msg("the policy panicked")
			panic(v) // The judge decides what that means.
		}
	}()
	decision, err := w.policy.Decide(ctx, word, agent, c)
	if waited := time.Duration(w.waited.Load()); ctx.Err() != nil && waited > policyTimeout/10 {
		return decision, fmt.Errorf("%w: the policy waited %s for it", judge.ErrSlow, waited.Round(time.Second))
	}
	if err != nil {
		failed().Err(err).Msg("the policy failed")
	}
	return decision, err
}

func (w *watched) noteWait(began time.Time) { w.waited.Add(int64(time.Since(began))) }

func (w *watched) Artefact(ctx context.Context, name string, before uint64) (string, error) {
	defer w.noteWait(time.Now())
	return w.Record.Artefact(ctx, name, before)
}

func (w *watched) HadMessage(ctx context.Context, channel string, before uint64) (bool, error) {
	defer w.noteWait(time.Now())
	return w.Record.HadMessage(ctx, channel, before)
}

func (w *watched) History(ctx context.Context, p commitment.Past) (listing.Page[attest.Commitment], error) {
	defer w.noteWait(time.Now())
	return w.Record.History(ctx, p)
}

func (w *watched) LastCall(ctx context.Context, q commitment.CallQuery) (attest.Call, error) {
	defer w.noteWait(time.Now())
	return w.Record.LastCall(ctx, q)
}
