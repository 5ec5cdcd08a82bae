package api

import (
	"context"
	"fmt"
	"time"

	"github.com/keepword/keepword/internal/rules/doubt"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/views"
)

// MaxRanked is how many of the newest DONEs one request ranks.
const MaxRanked = 2000

// Doubts is advice on the DONEs that have no check or review.
type Doubts struct {
	Rows []doubt.Doubt `json:"rows"` // The highest first.
	// Drawn are taken at random from all that were ranked, whatever their doubt. There are
	// none if a channel or a window was asked for, since that is no fair sample of an agent.
	Drawn  []doubt.Doubt `json:"drawn"`
	Ranked int           `json:"ranked"`
	Cut    bool          `json:"cut,omitzero"` // There may be older ones, which were not ranked.
	// Unreadable is how many more were not ranked, since the archive cannot be read now.
	Unreadable int `json:"unreadable,omitzero"`
	// DONEs from before this time are forgotten, and so not ranked.
	Forgotten time.Time     `json:"forgotten,omitzero"`
	Quality   doubt.Quality `json:"quality"`
}

// Doubts ranks the newest DONEs that f selects.
func (c Client) Doubts(ctx context.Context, f listing.Filter) (Doubts, error) {
	return Get[Doubts](ctx, c, "/v1/doubts", Parameters(f))
}

// Work returns the messages behind a commitment's DONE.
func (c Client) Work(ctx context.Context, commitment uint64) (views.Work, error) {
	return Get[views.Work](ctx, c, fmt.Sprint("/v1/work/", commitment), nil)
}
