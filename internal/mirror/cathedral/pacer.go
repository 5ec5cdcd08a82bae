package cathedral

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A route is a group of calls that share an allowance, which is the documented one.
type route struct {
	name      string
	perMinute int
}

var (
	routeMemories  = route{"memories", 120} // Listing and creating have one path, so one allowance.
	routeBulk      = route{"bulk", 10}
	routeRead      = route{"read", 120}
	routeChange    = route{"change", 60}
	routeSnapshot  = route{"snapshot", 10}
	routeSnapshots = route{"snapshots", 30}
	routeDrift     = route{"drift", 20}
	routeMe        = route{"me", 30}
)

// A pacer holds calls back to their route's allowance. Nil holds none back.
type pacer struct{ limiters sync.Map }

func (p *pacer) wait(ctx context.Context, r route) error {
	if p == nil {
		return nil
	}
	// The server counts in fixed windows, so the burst and a minute's refill
	// together must stay under the allowance.
	burst := r.perMinute / 3
	limiter, _ := p.limiters.LoadOrStore(r, rate.NewLimiter(rate.Every(time.Minute/time.Duration(r.perMinute-burst-1)), burst))
	return limiter.(*rate.Limiter).Wait(ctx)
}
