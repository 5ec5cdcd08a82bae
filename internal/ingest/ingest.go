// Package ingest is the service that runs the commitment tracker and its timers,
// and answers agents' calls.
package ingest

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/commitment"
	"github.com/keepword/keepword/internal/daemon"
	"github.com/keepword/keepword/internal/listing"
	"github.com/keepword/keepword/internal/query"
	"github.com/keepword/keepword/internal/stage"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/store"
)

// Run records the settings if they have changed, and runs the tracker until ctx
// is done.
func Run(ctx context.Context, env daemon.Env, settings events.Settings) error {
	b := env.Bus
	err := bus.Retry(ctx, env.Log, "recording the settings", func() error { return recordSettings(ctx, env, settings) })
	if err != nil {
		return err
	}
	return env.Serve(ctx, query.Ingest, func(db *store.DB, server *bus.Server) []daemon.Task {
		alarm, bell := newAlarm(b, env.Log), newBell()
		tracker := stage.New(stage.Stage{
			Name: "tracker", In: b.Lane(b.Messages, "log"), Out: b.Lane(b.Commitments, "commitments"),
			Decide: decide, Apply: bell.apply, Committed: alarm.set,
		}, b, db, env.Log)

		r := query.Responder{Server: server, Service: query.Ingest, Store: db, Sync: tracker.Sync}
		r.ServeShared()
		query.Serve(r, query.Commitments, commitment.List)
		query.Serve(r, query.Artefacts, commitment.Artefacts)
		query.Serve(r, query.Trace, commitment.Trace)
		query.Serve(r, query.Acknowledgements, commitment.Acknowledgements)
		query.History.Answer(server, func(ctx context.Context, p commitment.Past) (page listing.Page[attest.Commitment], err error) {
			// The past is settled, so there is no need to wait for what came since.
			if err := tracker.Await(ctx, p.Before); err != nil {
				return page, err
			}
			return store.View(db, func(tx *state.Tx) listing.Page[attest.Commitment] { return commitment.History(tx, p) })
		})
		desk := &desk{bus: b, db: db, tracker: tracker, bell: bell}
		alarm.owns = tracker.Owns
		return []daemon.Task{tracker.Run, alarm.run, desk.open()}
	})
}

func decide(_ context.Context, tx *state.Tx, partition int, r bus.Record) (out []events.Fact, again bool, err error) {
	in := commitment.Input{Partition: partition, Seq: r.Seq, Time: r.Time}
	if fired := commitment.Fire(tx, in); fired != nil {
		return fired, true, nil
	}
	if in.Message, in.Body, err = r.Input(); err != nil {
		return nil, false, err
	}
	return commitment.Decide(tx, in), false, nil
}
