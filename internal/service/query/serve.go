package query

import (
	"context"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// A Responder answers one service's queries from its store.
type Responder struct {
	*bus.Server
	Service string
	Store   *store.DB
	// Sync catches up with the service's input, and returns where that ended.
	Sync func(context.Context) (bus.End, error)
}

// Serve makes r answer q by catching up and then reading a snapshot.
func Serve[Request, Answer any](r Responder, q bus.Query[Request, Answer], read func(*state.Tx, Request) Answer) {
	q.Answer(r.Server, func(ctx context.Context, request Request) (answer Answer, err error) {
		if _, err := r.Sync(ctx); err != nil {
			return answer, err
		}
		return store.View(r.Store, func(tx *state.Tx) Answer { return read(tx, request) })
	})
}

// ServeShared makes r answer the queries that every stage does.
func (r Responder) ServeShared() {
	Serve(r, Findings(r.Service), listing.Findings)
	Serve(r, Rejections(r.Service), listing.Rejections)
	r.serveDeliveries()
	Totals(r.Service).Answer(r.Server, func(ctx context.Context, _ None) (listing.Totals, error) {
		end, err := r.Sync(ctx)
		if err != nil {
			return listing.Totals{}, err
		}
		totals, err := store.View(r.Store, listing.Count)
		totals.Clock = end.Time
		return totals, err
	})
}
