// Package indexer keeps the search index, in a store of its own.
//
// Nothing in the pipeline waits for it, and it waits for the pipeline: it reads MESSAGES
// while the stages keep up and no burst of messages is under way, and otherwise only when someone searches.
package indexer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/search"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

const (
	// turn is how long it reads before it answers a search, or looks at the stages again.
	turn = time.Second
	// leastBacklog is how many records are worth a chunk while nobody searches.
	leastBacklog = 4000
	// mostLag is how far a stage may be behind, and still count as keeping up.
	mostLag = 500
	// So many new records in a turn are a burst, which reading would slow. It is waited out for at most burstTime.
	burstRecords = 500
	burstTime    = 30 * time.Second
)

// A cursor is how far the index has come, in which stream, and how many records were then gone from it.
type cursor struct {
	Stream string
	Seq    uint64
	Erased uint64
}

var cursors = state.Named[cursor]("search.cursor")

// Run keeps the index until ctx is done. A failure holds up only search, so it is logged and tried again.
func Run(ctx context.Context, env daemon.Env) error {
	env.Started = func() {}
	err := bus.Retry(ctx, env.Log, "keeping the search index", func() error {
		return env.Serve(ctx, query.Indexer, func(db *store.DB, server *bus.Server) []daemon.Task {
			x := indexer{query.NewClient(env.Bus), db, make(chan struct{}, 1)}
			query.FindCandidates.Answer(server, x.find)
			return []daemon.Task{x.follow}
		})
	})
	if err != nil && ctx.Err() == nil {
		env.Log.Error().Err(err).Msg("search has stopped")
	}
	return nil
}

type indexer struct {
	query.Client
	db      *store.DB
	writing chan struct{} // Full while a goroutine adds to the index.
}

func (x indexer) find(ctx context.Context, q search.Query) (found query.Candidates, _ error) {
	end, err := x.Bus.Messages.End(ctx)
	if err == nil {
		err = x.read(ctx, end.Seq)
	}
	if err != nil {
		return found, err
	}
	return store.View(x.db, func(tx *state.Tx) query.Candidates {
		at, _ := cursors.Get(tx, "")
		return query.Candidates{Seqs: search.Candidates(tx, q), Unindexed: end.Seq - min(at.Seq, end.Seq)}
	})
}

func (x indexer) follow(ctx context.Context) error {
	var last burst
	var behind bool
	for pause := time.Duration(0); daemon.Sleep(ctx, pause); {
		end, backlog, err := x.backlog(ctx)
		pause = turn
		if err == nil && !last.holdsBack(time.Now(), end, backlog) {
			// Stages that have only just caught up have been too busy to show whether a burst is over.
			wasBehind := behind
			if behind = !x.stagesKeepUp(ctx); !behind && !wasBehind {
				pause, err = 0, x.read(ctx, end)
			}
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// A burst follows the growth of MESSAGES from one look to the next.
type burst struct {
	end   uint64
	began time.Time // When a backlog was first left for it; zero while there is none.
}

// holdsBack reports whether to leave a backlog for now.
func (b *burst) holdsBack(now time.Time, end, backlog uint64) bool {
	bursting := b.end > 0 && end >= b.end+burstRecords
	b.end = end
	if backlog < leastBacklog {
		b.began = time.Time{}
		return true
	}
	if b.began.IsZero() {
		b.began = now
	}
	return bursting && now.Sub(b.began) < burstTime
}

// backlog asks for an empty store after a redaction or a forgetting. A hash would let someone confirm
// a guess at a word that was erased, and only deleting Badger's files is sure to remove it.
func (x indexer) backlog(ctx context.Context) (end, backlog uint64, _ error) {
	last, err1 := x.Bus.Messages.End(ctx)
	erased, err2 := x.Bus.Messages.Erased(ctx)
	at, err3 := store.View(x.db, func(tx *state.Tx) cursor {
		at, _ := cursors.Get(tx, "")
		return at
	})
	err := cmp.Or(err1, err2, err3)
	if err == nil && at.Seq > 0 && (at.Stream != x.Bus.Messages.ID || at.Erased != erased) {
		err = store.ErrRebuild
	}
	if err == nil && at.Seq > last.Seq {
		var reached bool
		if _, reached, err = x.Bus.Messages.Reaches(ctx, at.Seq); err == nil && !reached {
			err = store.ErrRebuild // The stream was restored from a backup.
		}
	}
	return last.Seq, last.Seq - min(at.Seq, last.Seq), err
}

func (x indexer) stagesKeepUp(ctx context.Context) bool {
	return !slices.ContainsFunc(views.Services, func(service string) bool {
		return slices.ContainsFunc(x.Liveness(ctx, service).Lags, func(l stage.Lag) bool { return l.Behind > mostLag && l.HeldUp == "" })
	})
}

// read adds what it can in one turn of the records up to end.
func (x indexer) read(ctx context.Context, end uint64) error {
	reading, cancel := context.WithTimeout(ctx, turn)
	defer cancel()
	select {
	case x.writing <- struct{}{}:
		defer func() { <-x.writing }()
	case <-reading.Done():
		return ctx.Err()
	}
	tx := x.db.Begin()
	defer tx.Close()
	at, begun := cursors.Get(tx.Tx, "")
	if at.Seq >= end {
		return tx.Err()
	}
	if !begun {
		erased, err := x.Bus.Messages.Erased(ctx)
		if err != nil {
			return err
		}
		at = cursor{Stream: x.Bus.Messages.ID, Erased: erased}
	}
	from := at.Seq + 1
	if oldest, err := x.Bus.Messages.Oldest(ctx); err != nil {
		return err
	} else if from < oldest {
		from = 0 // What is left of the forgotten comes first.
	}
	var chunk search.Builder
	save := func() error {
		chunk.Save(tx.Tx)
		cursors.Put(tx.Tx, "", at)
		return tx.Commit()
	}
	for r, err := range x.Bus.Messages.Read(reading, ">", from) {
		if err == nil && r.Seq <= at.Seq {
			continue
		}
		if err == nil {
			err = x.add(ctx, &chunk, r)
		}
		if err != nil {
			if errors.Is(reading.Err(), context.DeadlineExceeded) {
				return save()
			}
			return err
		}
		at.Seq = r.Seq
		if chunk.Full() {
			if err := save(); err != nil {
				return err
			}
		}
	}
	at.Seq = max(at.Seq, end) // Its last records may have been erased.
	return save()
}

func (x indexer) add(ctx context.Context, chunk *search.Builder, r bus.Record) error {
	if !r.FromAgent() {
		return nil
	}
	rules, err := x.Bus.Messages.RulesAt(ctx, r.Seq)
	if err != nil {
		return err
	}
	m, _, err := r.Decode(rules)
	if m != nil {
		chunk.Add(events.Received{Message: *m, Seq: r.Seq, Stored: r.Time})
	}
	return err
}
