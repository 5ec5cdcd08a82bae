// Package pipeline declares each stage once. The services, audit, replay and the
// what-if all run these declarations, so they cannot come to differ.
package pipeline

import (
	"context"
	"errors"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
)

// Stages lists the stages, each after those whose facts it reads.
var Stages = []*Stage{Tracker, Attestor, Relay, Ledger}

// Tracker opens, moves and closes commitments.
var Tracker = &Stage{
	Name: "tracker", Service: views.Ingest, In: events.StreamMessages, Out: proof.Commitments,
	Fire: fireTimer,
	Decide: func(_ context.Context, _ Env, tx *state.Tx, in Input) ([]events.Fact, error) {
		return commitment.Decide(tx, in.decoded()), nil
	},
	Apply: commitment.Apply, Sweeps: commitment.Sweeps,
}

var outageType = events.Fact{Body: events.Outage{}}.Type()

// fireTimer decodes an outage's record early, since it speaks of the very timers that it fires.
func fireTimer(tx *state.Tx, in Input) []events.Fact {
	if !commitment.Overdue(tx, in.decoded()) {
		return nil
	}
	if in.Stored != nil && in.Stored.FactType() == outageType {
		// An agent's forgery decodes as a rejection, and a damaged record fails the step later.
		_, in.Fact, _ = in.Stored.Decode(terms.Rules(tx, in.Partition))
	}
	return commitment.Fire(tx, in.decoded())
}

func (in *Input) decoded() terms.Input {
	return terms.Input{Partition: in.Partition, Seq: in.Seq, Time: in.Time, Message: in.Message, Body: in.Fact.Body, Sighting: in.Sighting}
}

// Attestor says what each closed commitment, review and amendment shows of an agent.
var Attestor = &Stage{
	Name: "attestor", Service: views.Attestor, In: proof.Commitments, Out: proof.Attestations,
	Reads: TypesOf(events.Transition{}, events.Review{}, events.CheckAnswer{}, events.Amendment{}, events.Balance{},
		events.Settings{}, events.Upgrade{}, events.Archiving{}, events.Forgetting{}),
	Decide: func(ctx context.Context, env Env, tx *state.Tx, in Input) ([]events.Fact, error) {
		return judge.Judge{Policy: env.Policy, Record: env.Record}.Decide(ctx, tx, in.Partition, in.Fact)
	},
	Apply: judge.Apply, Sweeps: judge.Sweeps,
}

// Relay copies to REFUSALS each DECLINE that belongs in a ledger, and each
// redaction of a ledger's text. It has no state.
var Relay = &Stage{
	Name: "relay", Service: views.Verifier, In: proof.Commitments, Out: events.StreamRefusals,
	Reads: TypesOf(events.Decline{}, events.Redaction{}),
	Decide: func(ctx context.Context, env Env, _ *state.Tx, in Input) ([]events.Fact, error) {
		switch body := in.Fact.Body.(type) {
		case events.Decline:
			return relayDecline(ctx, env.Record, in.Fact, body)
		case events.Redaction:
			return ledger.Forward(in.Fact, body), nil
		}
		return nil, nil
	},
	Apply: func(*state.Tx, int, events.Fact) {},
}

func relayDecline(ctx context.Context, record judge.Record, f events.Fact, d events.Decline) ([]events.Fact, error) {
	var request events.Message
	decline, err := record.Message(ctx, f.Cause.Seq)
	if errors.Is(err, judge.ErrErased) {
		return nil, nil // There is nothing to enter.
	}
	if err == nil && d.Request != 0 {
		request, err = record.Message(ctx, d.Request)
	}
	if err != nil && !errors.Is(err, judge.ErrErased) {
		return nil, err
	}
	return []events.Fact{ledger.Relay(f, d, decline, request)}, nil
}

// Ledger folds REFUSALS, which is one partition, into the hash chains.
var Ledger = &Stage{
	Name: "ledger", Service: views.Verifier, In: events.StreamRefusals, Out: proof.Ledger,
	Decide: func(ctx context.Context, env Env, tx *state.Tx, in Input) ([]events.Fact, error) {
		id, err := env.Record.EntryID(ctx, in.Seq)
		if err != nil {
			return nil, err
		}
		return ledger.Decide(tx, in.decoded(), id), nil
	},
	Apply: ledger.Apply,
}
