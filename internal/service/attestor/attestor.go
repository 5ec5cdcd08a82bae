// Package attestor is the service that judges closed commitments, asks the
// remote checks and keeps trust.
package attestor

import (
	"context"
	"runtime/debug"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// policyTimeout is when a user's policy finds its context done.
const policyTimeout = 30 * time.Second

// Run runs the attestor until ctx is done. A nil policy is the default one.
func Run(ctx context.Context, env daemon.Env, policy attest.Policy) error {
	b := env.Bus
	j := judge.Judge{Record: record{b}}
	if policy != nil {
		j.Policy = watched{policy, env.Log}
	}
	return env.Serve(ctx, query.Attestor, func(db *store.DB, server *bus.Server) []daemon.Task {
		runner := stage.New(stage.Stage{
			Name: "attestor", In: b.Lane(b.Commitments, "commitments"), Out: b.Lane(b.Attestations, "attestations"),
			Decide: func(ctx context.Context, tx *state.Tx, partition int, r bus.Record) ([]events.Fact, bool, error) {
				if judge.Ignores(r.Data) {
					return nil, false, nil
				}
				in, err := r.Fact()
				if err != nil {
					return nil, false, err
				}
				out, err := j.Decide(ctx, tx, partition, in)
				return out, false, err
			},
			Apply: judge.Apply,
		}, b, db, env.Log)

		r := query.Responder{Server: server, Service: query.Attestor, Store: db, Sync: runner.Sync}
		r.ServeShared()
		r.ServeLags(runner)
		query.Serve(r, query.Attestations, judge.List)
		query.Serve(r, query.Standings, trust.Standings)
		query.Serve(r, query.Scores, func(tx *state.Tx, q query.TrustRequest) listing.Page[trust.Score] {
			return trust.List(tx, q.Filter, q.At)
		})
		query.Serve(r, query.Explain, func(tx *state.Tx, q query.TrustRequest) trust.Explanation {
			return judge.Explain(tx, q.Agent, q.At)
		})
		query.Serve(r, query.Course, func(tx *state.Tx, q query.TrustRequest) []trust.Point {
			return trust.Course(tx, q.Agent, q.At)
		})
		return []daemon.Task{runner.Run, (&asker{Env: env, db: db, runner: runner}).run}
	})
}

// watched bounds a user's policy in time, and logs how it fails.
type watched struct {
	policy attest.Policy
	log    zerolog.Logger
}

func (w watched) Decide(ctx context.Context, word events.Word, agent string, c attest.CommitmentContext) (attest.Decision, error) {
	ctx, cancel := context.WithTimeout(ctx, policyTimeout)
	defer cancel()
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
	if err != nil {
		failed().Err(err).Msg("the policy failed")
	}
	return decision, err
}
