package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state/store"
)

// A Task runs until its context is done, or it cannot go on.
type Task = func(context.Context) error

// Together runs tasks until ctx is done or one fails, and then waits for all.
func Together(ctx context.Context, tasks ...Task) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, task := range tasks {
		group.Go(func() error { return task(ctx) })
	}
	return group.Wait()
}

// Serve runs a service that has a store of its own. It lets build add queries
// to the server, and runs the tasks that build returns. If one of them returns
// [store.ErrRebuild], or the store is found damaged, it deletes the store and starts over.
func (env Env) Serve(ctx context.Context, name string, build func(*store.DB, *bus.Server) []Task) error {
	env.Started = sync.OnceFunc(env.Started)
	for {
		switch err := env.serve(ctx, name, build); {
		case errors.Is(err, store.ErrDamaged):
			env.Log.Error().Err(err).Msg("deleting the store, to rebuild it from the streams; check the disk")
		case errors.Is(err, store.ErrRebuild):
			env.Log.Info().Msg("deleting the store, to rebuild it from the streams")
		default:
			return err
		}
		if err := store.Delete(env.Folder.Path(name)); err != nil {
			return err
		}
	}
}

func (env Env) serve(ctx context.Context, name string, build func(*store.DB, *bus.Server) []Task) (err error) {
	db, err := store.Open(env.Folder.Path(name), env.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	server, err := env.Bus.Serve(name)
	if err != nil {
		return err
	}
	defer server.Stop()
	listen := func(ctx context.Context) error {
		err := server.Listen(ctx)
		if err == nil && ctx.Err() == nil {
			env.Started()
		}
		return err
	}
	return Together(ctx, append(build(db, server), listen, db.CollectGarbage, db.WatchForDamage)...)
}

// Sleep waits for d, and reports false if ctx was done first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
