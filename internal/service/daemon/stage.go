package daemon

import (
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/snapshot"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// Stage returns a stage of the pipeline as the runner takes it, on b's streams.
func Stage(b *bus.Bus, s *pipeline.Stage, env pipeline.Env) stage.Stage {
	return stage.Stage{
		Name: s.Name, In: b.InputLane(s.In), Out: b.OutputLane(s.Out), Apply: s.Apply,
		Decide: func(ctx context.Context, tx *state.Tx, partition int, r bus.Record) ([]events.Fact, bool, error) {
			return s.Step(ctx, env, tx, pipeline.Input{Partition: partition, Seq: r.Seq, Time: r.Time, Stored: r})
		},
		Start: func(ctx context.Context) (stage.Start, error) { return startOf(ctx, b.Archive, s) },
	}
}

// startOf returns where a stage stood at the newest snapshot. The ledger always begins at its first record.
func startOf(ctx context.Context, a *bus.Archive, s *pipeline.Stage) (start stage.Start, _ error) {
	catalogue, err := a.Catalogue(ctx)
	if err != nil || catalogue.Snapshot.Name == "" || s == pipeline.Ledger {
		return start, err
	}
	at, err := snapshot.Describe(catalogue.Snapshot)
	for partition := range start.Partitions {
		p := &start.Partitions[partition]
		p.Done = max(at.Tracker[partition].Written, at.Covered[proof.Commitments])
		switch s {
		case pipeline.Tracker:
			p.Done, p.Written, p.Count = at.Through, at.Tracker[partition].Written, at.Tracker[partition].Count
		case pipeline.Attestor:
			p.Written, p.Count = at.Attestor[partition].Written, at.Attestor[partition].Count
		}
	}
	if s == pipeline.Relay { // It has no state, and finds its own outputs in REFUSALS.
		return start, err
	}
	start.Read = at.Covered[s.Out]
	start.Rows = func(yield func(state.Row, error) bool) {
		for line, err := range snapshot.Fetch(ctx, a, catalogue.Snapshot) {
			if err != nil {
				yield(state.Row{}, err)
			} else if r := line.Row; r != nil && r.Service == s.Service && !yield(r.Row, nil) {
				return
			}
		}
	}
	return start, err
}

// Sweep returns the task that drops from a stage's store whatever has been forgotten.
func (env Env) Sweep(s *pipeline.Stage, runner *stage.Runner, db *store.DB) Task {
	return func(ctx context.Context) error {
		return bus.Retry(ctx, env.Log, "dropping what is forgotten", func() error {
			for Sleep(ctx, time.Second) {
				if err := sweep(ctx, env.Bus.Archive, s, runner, db); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func sweep(ctx context.Context, a *bus.Archive, s *pipeline.Stage, runner *stage.Runner, db *store.DB) error {
	var swept uint64
	// Until every partition has come to the record that forgets, some decision may need the rows.
	reached, err := store.View(db, func(tx *state.Tx) uint64 {
		swept = terms.Swept(tx)
		return terms.LeastHorizon(tx, bus.Partitions)
	})
	if err != nil || reached <= swept {
		return err
	}
	catalogue, err := a.Catalogue(ctx)
	if through := catalogue.Forgotten(events.StreamMessages); err != nil || through <= swept || through > reached {
		return err
	}
	preface, err := snapshot.PrefaceOf(snapshot.Fetch(ctx, a, catalogue.Base))
	sweeper := state.Sweeper{Sweeps: s.Sweeps(preface.Cull)}
	for more := true; more && err == nil; {
		err = runner.Do(ctx, func(tx *state.Tx) { more = sweeper.Step(tx) })
	}
	if err == nil {
		err = db.Compact()
	}
	if err != nil {
		return err
	}
	return runner.Do(ctx, func(tx *state.Tx) { terms.NoteSwept(tx, preface.Cull.Through) })
}
