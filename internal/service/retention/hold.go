package retention

import (
	"context"
	"time"

	"github.com/keepword/keepword/events"
)

// A Hold is a legal hold that is in force.
type Hold struct {
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
}

func (h *Hold) refusal() error {
	if h == nil {
		return nil
	}
	return refusal("forgetting is stopped, since %s placed a legal hold at %s: %s; `keepword hold lift` ends it", h.By, h.Since.Format(time.RFC3339), h.Reason)
}

func (k *Keeper) holdSubject() string { return k.Bus.ControlSubject("0", "hold") }

// hold returns the one in force, or nil.
func (k *Keeper) hold(ctx context.Context) (*Hold, error) {
	r, f, err := k.Bus.Messages.LastFact(ctx, k.holdSubject())
	if h, ok := f.Body.(events.Hold); ok && !h.Lifted {
		return &Hold{h.By, h.Reason, r.Time}, err
	}
	return nil, err
}

// SetHold places a hold or lifts it. Once one is placed, no job that is under way forgets anything more.
func (k *Keeper) SetHold(ctx context.Context, h events.Hold) (Status, error) {
	inForce, err := k.hold(ctx)
	switch {
	case err != nil:
	case h.Lifted && inForce == nil:
		err = refusal("there is no hold to lift")
	case !h.Lifted && inForce != nil && (inForce.By != h.By || inForce.Reason != h.Reason):
		err = refusal("there can be one hold at a time, since a lift would end both; %v", inForce.refusal())
	default:
		_, err = k.admit(ctx)
	}
	if err == nil {
		err = k.Bus.PublishFact(ctx, k.holdSubject(), h)
	}
	if err == nil && !h.Lifted {
		err = k.Bus.Archive.Interrupt(ctx)
	}
	if err != nil {
		return Status{}, err
	}
	return k.Status(ctx)
}
