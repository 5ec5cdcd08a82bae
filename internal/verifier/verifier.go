// Package verifier is the service that keeps the refusal ledgers.
package verifier

import (
	"context"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/daemon"
	"github.com/keepword/keepword/internal/ledger"
	"github.com/keepword/keepword/internal/query"
	"github.com/keepword/keepword/internal/settings"
	"github.com/keepword/keepword/internal/stage"
	"github.com/keepword/keepword/internal/store"
)

// Run runs the verifier until ctx is done.
func Run(ctx context.Context, env daemon.Env, _ settings.Settings) error {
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
		query.Serve(r, query.Heads, ledger.Heads)
		query.Serve(r, query.Records, ledger.Read)
		return []daemon.Task{relay.Run, chain.Run}
	})
}
