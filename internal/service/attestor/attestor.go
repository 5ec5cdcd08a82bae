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
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state/store"
)

// policyTimeout is when a user's policy finds its context done.
const policyTimeout = 30 * time.Second

// Run runs the attestor until ctx is done. A nil policy is the default one.
func Run(ctx context.Context, env daemon.Env, policy attest.Policy) error {
	judging := pipeline.Env{Record: query.Record(env.Bus)}
	if policy != nil {
		judging.Policy = watched{policy, env.Log}
	}
	return env.Serve(ctx, views.Attestor, func(db *store.DB, server *bus.Server) []daemon.Task {
		runner := stage.New(daemon.Stage(env.Bus, pipeline.Attestor, judging), env.Bus, db, env.Log)
		query.State{Store: db, Stages: []*stage.Runner{runner}}.Serve(server, views.Attestor)
		return []daemon.Task{runner.Run, (&asker{Env: env, record: judging.Record, db: db, runner: runner}).run}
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
