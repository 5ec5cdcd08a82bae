package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/metrics"
)

const (
	watchEvery = time.Second
	// patience is how long a stage may have work and make no progress before it is
	// held up. It outlasts an election, and a lease that passes to another replica.
	patience = 15 * time.Second
)

// A Lag is how far a consumer has still to read in a stream.
type Lag struct {
	Consumer string `json:"consumer"`
	Stream   string `json:"stream"`
	Behind   uint64 `json:"behind"` // Records.
	// HeldUp says why a stage makes no progress, if it makes none.
	HeldUp string `json:"held_up,omitzero"`
}

// Lag returns how far the stage is behind its input. It does not wait for the stage.
func (r *Runner) Lag(ctx context.Context) (Lag, error) {
	end, err := r.in.End(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	return Lag{r.stage.Name, r.stage.In.Name, end.Seq - min(end.Seq, r.position), r.heldUp}, err
}

// watch keeps track of whether the stage makes progress, until ctx is done. It looks
// from outside the loop, so it also notices a cause that nobody has thought of.
func (r *Runner) watch(ctx context.Context) {
	defer metrics.WatchLag(r.stage.Name, func() float64 {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		lag, _ := r.Lag(ctx) // With NATS away it reads 0, until the stage is held up.
		return float64(lag.Behind)
	})()
	defer metrics.WatchHeldUp(r.stage.Name, func() float64 {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.heldUp == "" {
			return 0
		}
		return 1
	})()
	steps, since := r.steps.Load(), time.Now()
	for tick := time.Tick(watchEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		waiting, err := r.look(ctx)
		if now := r.steps.Load(); now != steps || !waiting {
			steps, since = now, time.Now()
		}
		switch {
		case ctx.Err() != nil:
		case errors.As(err, new(*bus.GapError)):
			r.holdUp(err)
			select {
			case r.gaps <- err:
			default: // The loop is busy, and is told next time; or it has stopped.
			}
		case time.Since(since) >= patience+r.stage.SlowestDecision:
			r.holdUp(err)
		default:
			r.holdUp(nil)
		}
	}
}

// look reports whether the stage may have work waiting, and if so the likeliest reason.
func (r *Runner) look(ctx context.Context) (waiting bool, why error) {
	ctx, cancel := context.WithTimeout(ctx, 2*watchEvery)
	defer cancel()
	lag, err := r.Lag(ctx)
	if err == nil {
		err = r.checkWhole(ctx)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return err != nil || lag.Behind > 0 || !r.loaded,
		cmp.Or(err, r.failure, fmt.Errorf("it has not got past record %d of %s", r.position+1, r.stage.In.Name))
}

// checkWhole fails if either stream has lost a record.
func (r *Runner) checkWhole(ctx context.Context) error {
	if err := r.in.CheckWhole(ctx); err != nil {
		return err
	}
	return r.out.CheckWhole(ctx)
}

func (r *Runner) noteFailure(err error) {
	r.mu.Lock()
	r.failure = err
	r.mu.Unlock()
	if errors.As(err, new(*bus.GapError)) {
		r.holdUp(err) // No patience will mend it.
	}
}

// holdUp says why the stage makes no progress, or with nil that it does.
func (r *Runner) holdUp(why error) {
	cause := ""
	if why != nil {
		cause = why.Error()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if cause == r.heldUp {
		return
	}
	r.heldUp = cause
	r.roster.HoldUp(cause)
	r.wake()
	r.wakeDraft()
	// The log comes last, so that whoever reads it finds the health checks saying the same.
	if why == nil {
		r.log.Info().Msg("the stage is no longer held up")
	} else {
		r.log.Error().Err(why).Msg("the stage is held up")
	}
}

// AwaitUseful returns once this replica is as good to ask as any: when it has applied
// what is recorded, or has heard of no other that has. It also returns when ctx is done.
func (r *Runner) AwaitUseful(ctx context.Context) {
	for tick := time.Tick(3 * time.Second); ; { // Time enough to hear the others, and for most starts.
		r.mu.Lock()
		loaded, moved := r.loaded, r.moved
		r.mu.Unlock()
		if loaded {
			return
		}
		select {
		case <-moved:
		case <-tick:
			if r.roster.Share().Alone {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}
