package persister

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

// checkpoint returns the checkpoint to put in the place of a stored one. The
// stored one is evidence, so it gives way only to one that extends it.
func (s *source) checkpoint(ctx context.Context, stored string) (string, error) {
	c, err := query.Sign.Ask(ctx, s.Bus, views.None{})
	if e, ok := errors.AsType[*bus.StatusError](err); ok && e.Status == http.StatusConflict {
		return "", nil // Nothing is being signed, and the verifier's log says why.
	}
	if err != nil {
		return "", err
	}
	var old events.Checkpoint
	if json.Unmarshal([]byte(stored), &old) == nil {
		before, _ := proof.Open(old, old.Key) // One that was damaged proves nothing.
		after, _ := proof.Open(c, c.Key)
		conflict, err := after.Conflict(before, func(stream string, from, to int64) (proof.Path, error) {
			return query.Consistency.Ask(ctx, s.Bus, query.Growth{Stream: stream, From: from, To: to})
		})
		if err != nil {
			return "", err
		}
		if conflict != nil {
			return "", fmt.Errorf("the record disagrees with the checkpoint kept in Cathedral, which is left as it is: %w", conflict)
		}
	}
	// The latest handovers are enough, and all of them might not fit a memory.
	c.Handovers = c.Handovers[max(0, len(c.Handovers)-6):]
	text, err := json.Marshal(c)
	return string(text), err
}
