package attestor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/bus/metrics"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/service/query"
)

// The trust gauge has the lowest agents among the first so many, by name.
const (
	gaugeAgents = 100
	gaugeLooked = 10000
)

// lowestTrust returns nothing if it cannot know, so that no stale score is scraped.
func lowestTrust(ctx context.Context, services query.Client) (lowest []metrics.Trust) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for s, err := range listing.All(ctx, listing.Filter{Limit: listing.MaxLimit}, services.Scores) {
		if err != nil {
			return nil
		}
		if lowest = append(lowest, metrics.Trust{Agent: s.Agent, Score: s.Score, Recent: s.Recent}); len(lowest) == gaugeLooked {
			break
		}
	}
	slices.SortStableFunc(lowest, func(a, b metrics.Trust) int { return cmp.Compare(min(a.Score, a.Recent), min(b.Score, b.Recent)) })
	return lowest[:min(len(lowest), gaugeAgents)]
}
