package client

import (
	"context"
	"errors"

	"github.com/keepword/keepword/events"
)

// Trust returns how far an agent has kept its word, overall or in one capability.
func (a *Agent) Trust(ctx context.Context, r events.TrustRequest) (events.Trust, error) {
	return call[events.Trust](ctx, a, events.CallTrust, r, 0)
}

// Available returns the agents that take work for a role or a capability, best first.
func (a *Agent) Available(ctx context.Context, r events.AvailableRequest) ([]events.Trust, error) {
	available, err := call[events.Availability](ctx, a, events.CallAvailable, r, 0)
	return available.Agents, err
}

// checkMinTrustHolds refuses under rules that would offer a task to anyone, whatever its min_trust.
func (a *Agent) checkMinTrustHolds(ctx context.Context) error {
	available, err := call[events.Availability](ctx, a, events.CallAvailable, events.AvailableRequest{}, 0)
	if err == nil && available.Rules < events.Rules2 {
		return errors.New("min_trust needs rules 2, and would be ignored here: run `keepword upgrade`")
	}
	return err
}
