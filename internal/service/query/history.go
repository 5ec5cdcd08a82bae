package query

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
)

// What is asked about one name.
var (
	Course = bus.Query[TrustRequest, []trust.Point]{Service: Attestor, Name: "course"}
	Words  = bus.Query[string, map[events.Word]uint64]{Service: Ingest, Name: "words"}
	Find   = bus.Query[string, commitment.Found]{Service: Ingest, Name: "find"}
)

// Course returns an agent's trust over time.
func (c Client) Course(ctx context.Context, agent string) ([]trust.Point, error) {
	now, err := c.clock(ctx)
	if err != nil {
		return nil, err
	}
	return Course.Ask(ctx, c.Bus, TrustRequest{listing.Filter{Agent: agent}, now})
}

// Words returns how often an agent has said each word but REFUSAL.
func (c Client) Words(ctx context.Context, agent string) (map[events.Word]uint64, error) {
	return Words.Ask(ctx, c.Bus, agent)
}
