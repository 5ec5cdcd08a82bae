package cathedral

import (
	"context"
	"time"

	"golang.org/x/time/rate"
)

// A route is a group of calls that share an allowance.
type route int

const (
	routeMemories route = iota // Listing and creating have one path, so one allowance.
	routeBulk
	routeRead
	routeChange
	routeSnapshot
	routeSnapshots
	routeDrift
	routeMe
)

// perMinute is the documented allowance of each route.
var perMinute = map[route]int{
	routeMemories:  120,
	routeBulk:      10,
	routeRead:      120,
	routeChange:    60,
	routeSnapshot:  10,
	routeSnapshots: 30,
	routeDrift:     20,
	routeMe:        30,
}

// A pacer holds calls back to their route's allowance. Nil holds none back.
type pacer map[route]*rate.Limiter

func newPacer() pacer {
	p := pacer{}
	for r, allowance := range perMinute {
		// The server counts in fixed windows, so the burst and a minute's refill
		// together must stay under the allowance.
		burst := allowance / 3
		p[r] = rate.NewLimiter(rate.Every(time.Minute/time.Duration(allowance-burst-1)), burst)
	}
	return p
}

func (p pacer) wait(ctx context.Context, r route) error {
	if p == nil {
		return nil
	}
	return p[r].Wait(ctx)
}
