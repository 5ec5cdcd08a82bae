// Package verifier is the service that keeps the refusal ledgers, predicts from
// them, and checks agents against them.
package verifier

import (
	"context"
	"sync/atomic"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/service/verifier/notary"
	"github.com/keepword/keepword/internal/state"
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
	b := env.Bus
	return env.Serve(ctx, query.Verifier, func(db *store.DB, server *bus.Server) []daemon.Task {
		relay := stage.New(relayStage(b), b, db, env.Log)
		chain := stage.New(ledgerStage(b), b, db, env.Log)

		r := query.Responder{Server: server, Service: query.Verifier, Store: db, Sync: func(ctx context.Context) (bus.End, error) {
			if end, err := relay.Sync(ctx); err != nil {
				return end, err
			}
			return chain.Sync(ctx)
		}}
		r.ServeShared()
		r.ServeLags(relay, chain)
		query.Serve(r, query.Heads, ledger.Heads)
		query.Serve(r, query.Records, ledger.Read)
		query.Serve(r, query.Head, ledger.HeadOf)
		query.Serve(r, query.Rows, ledger.Rows)
		query.Serve(r, query.Unscrubbed, func(tx *state.Tx, _ query.None) int { return len(ledger.Unscrubbed(tx)) })
		return []daemon.Task{relay.Run, chain.Run, scrub(b, db), serveIdentity(env, r, s.Identity)}
	})
}

// serveIdentity adds the queries about identity, and returns the task that answers agents.
func serveIdentity(env daemon.Env, r query.Responder, s settings.Identity) daemon.Task {
	plans := &planner{Responder: r, bus: env.Bus}
	predictions := &predictor{Responder: r, endpoint: s.Embeddings}
	query.Serve(r, query.Verdicts, ledger.Verdicts)
	query.Plan.Answer(r.Server, plans.plan)
	query.Predict.Answer(r.Server, predictions.predict)
	query.HoldoutShare.Answer(r.Server, func(context.Context, query.None) (float64, error) { return s.HoldoutShare, nil })
	return serveVerify(env, plans, s)
}
