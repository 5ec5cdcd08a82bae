// Package ingest is the service that runs the commitment tracker and its timers,
// and answers agents' calls.
package ingest

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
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
		ticks, notifier := newTickSender(b, env.Log), newNotifier()
		tracker := stage.New(stage.Stage{
			Name: "tracker", In: b.Lane(b.Messages, "log"), Out: b.Lane(b.Commitments, "commitments"),
			Decide: decide, Apply: notifier.apply, Committed: ticks.set,
		}, b, db, env.Log)

		r := query.Responder{Server: server, Service: query.Ingest, Store: db, Sync: tracker.Sync}
		r.ServeShared()
		r.ServeLags(tracker)
		query.Serve(r, query.Words, listing.Words)
		query.Serve(r, query.Find, commitment.Find)
		query.Serve(r, query.Commitments, commitment.List)
		query.Serve(r, query.Artefacts, commitment.Artefacts)
		query.Serve(r, query.Trace, commitment.Trace)
		query.Serve(r, query.Acknowledgements, commitment.Acknowledgements)
		servePast(r, tracker, query.History, commitment.History)
		servePast(r, tracker, query.Spoke, commitment.Spoke)
		calls := &callServer{bus: b, db: db, tracker: tracker, notifier: notifier}
		ticks.owns = tracker.Owns
		return []daemon.Task{tracker.Run, ticks.run, calls.open()}
	})
}

// servePast answers a question about the past, which is settled, so there is no
// need to wait for what came since.
func servePast[Answer any](r query.Responder, tracker *stage.Runner, q bus.Query[commitment.Past, Answer], read func(*state.Tx, commitment.Past) Answer) {
	q.Answer(r.Server, func(ctx context.Context, p commitment.Past) (answer Answer, _ error) {
		if err := tracker.Await(ctx, p.Before); err != nil {
			return answer, err
		}
		return store.View(r.Store, func(tx *state.Tx) Answer { return read(tx, p) })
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
