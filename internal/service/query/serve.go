package query

import (
	"context"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// A State is a service's store, with the stages that write it in the order of the pipeline.
type State struct {
	Store  *store.DB
	Stages []*stage.Runner
}

// Sync catches up with the service's input, and returns where that ended.
func (s State) Sync(ctx context.Context) (end bus.End, err error) {
	for _, runner := range s.Stages {
		if end, err = runner.Sync(ctx); err != nil {
			break
		}
	}
	return end, err
}

// Current catches up, and reads a snapshot.
func Current[T any](ctx context.Context, s State, read func(*state.Tx) T) (v T, _ error) {
	if _, err := s.Sync(ctx); err != nil {
		return v, err
	}
	return store.View(s.Store, read)
}

// Serve makes a server answer [Lags], and all that [views] declares for its service.
func (s State) Serve(server *bus.Server, service string) {
	for _, runner := range s.Stages {
		server.After(runner.AwaitUseful)
	}
	Lags(service).Answer(server, s.lags)
	Swept(service).Answer(server, func(context.Context, views.None) (uint64, error) { return store.View(s.Store, terms.Swept) })
	for name, handle := range views.Handlers[service] {
		server.HandleQuery(name, func(ctx context.Context, request []byte) (any, error) {
			var end bus.End
			answer, through, err := handle(request)
			switch {
			case err != nil:
			case through > 0:
				err = s.Stages[0].Await(ctx, through)
			default:
				end, err = s.Sync(ctx)
			}
			if err != nil {
				return nil, err
			}
			return store.View(s.Store, func(tx *state.Tx) any { return answer(views.Snapshot{Tx: tx, Clock: end.Time}) })
		})
	}
}

func (s State) lags(ctx context.Context, _ views.None) (lags []stage.Lag, _ error) {
	for _, runner := range s.Stages {
		lag, err := runner.Lag(ctx)
		if err != nil {
			return nil, err
		}
		lags = append(lags, lag)
	}
	return lags, nil
}
