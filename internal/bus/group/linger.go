package group

import "time"

const (
	// fewestCallers can fill a batch, and so are worth waiting for.
	fewestCallers = LeastBatch / 2
	longestLinger = 5 * time.Millisecond
	// forgetTime after a step, its callers are no longer expected.
	forgetTime = 50 * time.Millisecond
)

// NewLingering is [New] for a step that stores a batch, and callers who soon call again. Left
// alone they would split into sets that take turns, and each would pay for a batch. So a step
// waits for as many callers as there were at the last, but for no longer than that one took.
func NewLingering[In, Out any](step func([]*Call[In, Out])) *Group[In, Out] {
	return &Group[In, Out]{most: MaxBatch, step: step, lingers: true}
}

// A lastStep says what to expect of the next.
type lastStep struct {
	callers int // Those that it served, and those that waited when it ended.
	took    time.Duration
	ended   time.Time
}

func (g *Group[In, Out]) noteStep(served int, began time.Time) {
	if g.lingers {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.last = lastStep{min(served+len(g.waiting), g.most), time.Since(began), time.Now()}
	}
}

// linger waits for the callers that are expected, if some have come and others have not.
func (g *Group[In, Out]) linger() {
	g.mu.Lock()
	last, waiting := g.last, len(g.waiting)
	if last.callers < fewestCallers || waiting == 0 || waiting >= last.callers || time.Since(last.ended) > forgetTime {
		g.mu.Unlock()
		return
	}
	arrived := make(chan struct{})
	g.arrived = arrived
	g.mu.Unlock()
	select {
	case <-arrived:
	case <-time.After(min(last.took, longestLinger)):
	}
}
