// Package verifier is the service that keeps the refusal ledgers, predicts from
// them, and checks agents against them.
package verifier

import (
	"context"
	"sync/atomic"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/service/verifier/notary"
	"github.com/keepword/keepword/internal/state/store"
)

// Run runs the verifier and its notary until ctx is done.
func Run(ctx context.Context, env daemon.Env, s settings.Settings) error {
	var parts atomic.Int32
	started := env.Started
	env.Started = func() {
		if parts.Add(1) == 2 {
			started()
		}
	}
	return daemon.Together(ctx,
		func(ctx context.Context) error { return runLedgers(ctx, env, s) },
		func(ctx context.Context) error { return notary.Run(ctx, env) })
}

func runLedgers(ctx context.Context, env daemon.Env, s settings.Settings) error {
	b, past := env.Bus, pipeline.Env{Record: query.Record(env.Bus)}
	return env.Serve(ctx, views.Verifier, func(db *store.DB, server *bus.Server) []daemon.Task {
		relay := stage.New(daemon.Stage(b, pipeline.Relay, past), b, db, env.Log)
		chain := stage.New(daemon.Stage(b, pipeline.Ledger, past), b, db, env.Log)
		ledgers := query.State{Store: db, Stages: []*stage.Runner{relay, chain}}
		ledgers.Serve(server, views.Verifier)

		plans := &planner{State: ledgers, bus: b}
		query.Plan.Answer(server, plans.plan)
		query.Predict.Answer(server, (&predictor{State: ledgers, endpoint: s.Identity.Embeddings}).predict)
		query.HoldoutShare.Answer(server, func(context.Context, views.None) (float64, error) { return s.Identity.HoldoutShare, nil })
		serveVerify(env, server, plans, s.Identity)
		return []daemon.Task{relay.Run, chain.Run, scrub(b, db)}
	})
}
