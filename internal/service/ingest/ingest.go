// Package ingest is the service that runs the commitment tracker and its timers,
// answers agents' calls, and keeps the search index.
package ingest

import (
	"context"
	"fmt"
	"reflect"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/gate"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/ingest/calls"
	"github.com/keepword/keepword/internal/service/ingest/indexer"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/state/store"
)

// Run records the settings if they have changed, and runs the tracker until ctx
// is done.
func Run(ctx context.Context, env daemon.Env, local settings.Settings) error {
	err := bus.Retry(ctx, env.Log, "recording the settings", func() error { return recordSettings(ctx, env, local.Rules) })
	if err != nil {
		return err
	}
	for target, pool := range local.Pools {
		if warning := gate.Unreachable(pool.MinTrust, local.Rules.Confidence); warning != "" {
			env.Log.Warn().Str("pool", target).Msg(warning)
		}
	}
	return daemon.Together(ctx,
		func(ctx context.Context) error { return track(ctx, env, local) },
		func(ctx context.Context) error { return indexer.Run(ctx, env) })
}

func track(ctx context.Context, env daemon.Env, local settings.Settings) error {
	b := env.Bus
	return env.Serve(ctx, views.Ingest, func(db *store.DB, server *bus.Server) []daemon.Task {
		ticks, s := newTickSender(b, env.Log), daemon.Stage(b, pipeline.Tracker, pipeline.Env{})
		s.Committing, s.Expects = ticks.committing, b.IsStoring
		s.Prefetch = func(_ context.Context, in bus.Record) { b.Messages.DecodeAhead(in) }
		feed := calls.NewFeed(&s)
		tracker := stage.New(s, b, db, env.Log)
		ticks.owns = tracker.Owns

		tracked := query.State{Store: db, Stages: []*stage.Runner{tracker}}
		tracked.Serve(server, views.Ingest)
		return []daemon.Task{tracker.Run, ticks.run, calls.Serve(server, b, tracker, db, feed, local.Pools), env.Sweep(pipeline.Tracker, tracker, db)}
	})
}

// recordSettings puts the settings in every partition, in one batch, unless the
// log has them already. Defaults are recorded like any others, so that a release
// with other defaults never judges this history again.
func recordSettings(ctx context.Context, env daemon.Env, settings events.Settings) error {
	const name = "settings"
	if err := checkRules(ctx, env.Bus, settings); err != nil {
		return err
	}
	_, inForce, err := env.Bus.Messages.LastFact(ctx, env.Bus.ControlSubject("0", name))
	if err != nil || reflect.DeepEqual(inForce.Body, settings) {
		return err
	}
	msgs, err := env.Bus.ForEachPartition(name, settings)
	if err != nil {
		return bus.Permanent(err)
	}
	seq, err := env.Bus.Publish(ctx, msgs...)
	if err == nil && inForce.Body != nil {
		env.Log.Info().Uint64("after_seq", seq).Msg("the settings have changed, and apply from here on")
	}
	return err
}

// checkRules refuses a check that rules 1 would never ask, or would take for passed.
func checkRules(ctx context.Context, b *bus.Bus, s events.Settings) error {
	rules, err := b.Rules(ctx)
	for name, check := range s.Checks {
		if plain := (events.RemoteCheck{Subject: check.Subject, Timeout: check.Timeout}); err == nil && rules == events.Rules1 && (check.Subject == "" || check != plain) {
			return bus.Permanent(fmt.Errorf("checks.%s needs rules 2, since rules 1 know only a subject for a capability. Start without it, and run `keepword upgrade`", name))
		}
	}
	return err
}
