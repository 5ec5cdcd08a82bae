// Package attestor is the service that judges closed commitments, asks the
// remote checks and keeps trust.
package attestor

import (
	"context"
	"fmt"

	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/metrics"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/state/store"
)

// Run runs the attestor until ctx is done. A nil policy is the default one.
func Run(ctx context.Context, env daemon.Env, policy attest.Policy, checks map[string]settings.Check) error {
	for name, c := range checks {
		if _, err := c.Open(); err != nil {
			return fmt.Errorf("checks.%s.%w", name, err)
		}
	}
	defer metrics.WatchTrust(func() []metrics.Trust { return lowestTrust(ctx, query.NewClient(env.Bus)) })()
	record := &prefetcher{Record: query.Record(env.Bus)}
	judging := pipeline.Env{Record: record}
	if policy != nil {
		w := &watched{Record: record, policy: policy, log: env.Log}
		judging = pipeline.Env{Record: w, Policy: w}
	}
	return env.Serve(ctx, views.Attestor, func(db *store.DB, server *bus.Server) []daemon.Task {
		s := daemon.Stage(env.Bus, pipeline.Attestor, judging)
		s.Prefetch, s.Decide = record.see, skippingLive(s.Decide)
		if policy != nil {
			s.SlowestDecision = policyTimeout
		}
		runner := stage.New(s, env.Bus, db, env.Log)
		query.State{Store: db, Stages: []*stage.Runner{runner}}.Serve(server, views.Attestor)
		return []daemon.Task{runner.Run, env.Sweep(pipeline.Attestor, runner, db), (&asker{Env: env, local: checks, record: record, db: db, runner: runner}).run}
	})
}
