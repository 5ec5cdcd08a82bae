package snapshot

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/judge"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// A State is each service's, in stores that only one goroutine uses.
type State map[string]*store.Scratch

// includes reports whether a snapshot has a table. Of the ledgers it has only where each ends,
// so no holdout is in it; a verifier rebuilds the rest from LEDGER, which is never archived.
func includes(service, table string) bool {
	if service == views.Verifier {
		return table == "head" || table == "rules"
	}
	return !store.IsOwn(table)
}

// Lines yields the state as a snapshot, with what had been forgotten by then.
func (s State) Lines(cull terms.Cull) Lines {
	return func(yield func(Line, error) bool) {
		tracked := s[views.Ingest].Tx
		preface := &Preface{Cull: cull}
		for _, c := range commitment.ByID(tracked, slices.Collect(commitment.LiveIDs(tracked))) {
			preface.Needs = append(preface.Needs, c.Request)
		}
		slices.Sort(preface.Needs)
		preface.Needs = slices.Compact(preface.Needs)
		if err := s.Commit(); !yield(Line{Preface: preface}, err) || err != nil {
			return
		}
		for _, service := range views.Services {
			for row, err := range s[service].Rows(func(table string) bool { return includes(service, table) }) {
				if !yield(Line{Row: &Row{service, row}}, err) || err != nil {
					return
				}
			}
		}
	}
}

// Commit saves every store.
func (s State) Commit() (err error) {
	for _, tx := range s {
		err = cmp.Or(err, tx.Commit())
	}
	return err
}

// Load adds a row, unless the state lacks its service. Commit before using the state.
func (s State) Load(r Row) error {
	tx := s[r.Service]
	if tx == nil {
		return nil
	}
	if err := tx.Load(r.Row); err != nil || tx.Unsaved() < store.MaxRows/2 {
		return err
	}
	return tx.Commit()
}

// CullAt returns what forgetting up to this state would drop.
func (s State) CullAt(h terms.Horizon) terms.Cull {
	return terms.Cull{Horizon: h, Spared: commitment.Families(s[views.Ingest].Tx, judge.Awaited(s[views.Attestor].Tx))}
}

// Sweep drops the rows that a cull does, but for those that spare selects. That may be nil.
func (s State) Sweep(ctx context.Context, cull terms.Cull, spare func(service, table, key string) bool) error {
	for _, stage := range pipeline.Stages {
		if stage.Sweeps == nil || cull.Through == 0 {
			continue
		}
		tx, sweeper := s[stage.Service], state.Sweeper{Sweeps: stage.Sweeps(cull)}
		if spare != nil {
			sweeper.Spare = func(table, key string) bool { return spare(stage.Service, table, key) }
		}
		for more := true; ; more = sweeper.Step(tx.Tx) {
			if err := cmp.Or(tx.Commit(), ctx.Err()); err != nil {
				return err
			}
			if !more {
				break
			}
		}
	}
	return nil
}

// Watch notes, by service, the rows that are read from now on. The state must have been committed.
func (s State) Watch() map[string]*state.Reads {
	reads := map[string]*state.Reads{}
	for service, tx := range s {
		reads[service] = tx.Watch()
	}
	return reads
}

// Temporary calls use with the state that some lines give, in stores below a folder that are then deleted.
func Temporary(dir string, lines Lines, use func(State) error) (err error) {
	if dir, err = os.MkdirTemp(dir, "snapshot-"); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := State{}
	for _, service := range views.Services {
		db, failed := store.Open(filepath.Join(dir, service), zerolog.Nop())
		if failed != nil {
			return failed
		}
		s[service] = db.BeginScratch()
		defer func() { err = errors.Join(err, s[service].Close(), db.Close()) }()
	}
	for line, err := range lines {
		if err == nil && line.Row != nil {
			err = s.Load(*line.Row)
		}
		if err != nil {
			return err
		}
	}
	if err := s.Commit(); err != nil {
		return err
	}
	return use(s)
}
