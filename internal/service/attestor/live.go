package attestor

import (
	"bytes"
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/state"
)

// skippingLive spares decide the decoding of work that is still owed, of which it has nothing to say.
func skippingLive(decide stage.Decide) stage.Decide {
	return func(ctx context.Context, tx *state.Tx, partition int, in bus.Record) ([]events.Fact, bool, error) {
		if isLive(in) {
			return nil, false, nil
		}
		return decide(ctx, tx, partition, in)
	}
}

var transitionType = events.Fact{Body: events.Transition{}}.Type()

// isLive looks for a transition's one key of that name. No text can pass for it, since its quotes are escaped.
func isLive(r bus.Record) bool {
	_, rest, _ := bytes.Cut(r.Data, []byte(`,"state":"`))
	value, _, _ := bytes.Cut(rest, []byte(`"`))
	return events.State(value).Live() && r.FactType() == transitionType
}
