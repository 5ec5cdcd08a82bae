// Package group lets concurrent callers share one slow step, such as a sync to disk.
//
// A caller who finds nothing under way starts a step: at once, unless the group lingers. Those
// who come meanwhile make up the next, so no step begins before the calls that it serves.
package group

import (
	"context"
	"slices"
	"sync"
	"time"
)

// longestTurn is how long a step keeps the next from starting. One that hangs so holds up only its own callers.
const longestTurn = 20 * time.Millisecond

// A Call is one caller's part in a step, which sets Out and Err.
type Call[In, Out any] struct {
	In  In
	Out Out
	Err error

	ctx  context.Context
	done chan struct{}
}

// A Group gathers calls into steps. It is safe for concurrent use.
type Group[In, Out any] struct {
	most    int
	step    func([]*Call[In, Out])
	lingers bool

	mu      sync.Mutex
	waiting []*Call[In, Out]
	busy    bool // Some step has the turn.
	last    lastStep
	arrived chan struct{} // While a step lingers, it is closed by the last call that is expected.
}

// New returns a group that gives step at most so many calls, in the order that they
// came. step must end by itself, and may run beside an earlier one that is slow.
func New[In, Out any](most int, step func([]*Call[In, Out])) *Group[In, Out] {
	return &Group[In, Out]{most: most, step: step}
}

// Do returns what a step makes of in. If ctx ends first, a step that has begun goes on.
func (g *Group[In, Out]) Do(ctx context.Context, in In) (none Out, _ error) {
	call := &Call[In, Out]{In: in, ctx: ctx, done: make(chan struct{})}
	g.mu.Lock()
	g.waiting = append(g.waiting, call)
	if !g.busy {
		g.busy = true
		go g.run()
	}
	if g.arrived != nil && len(g.waiting) >= g.last.callers {
		close(g.arrived)
		g.arrived = nil
	}
	g.mu.Unlock()
	select {
	case <-call.done:
		return call.Out, call.Err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// Busy reports whether a step is under way, or about to be.
func (g *Group[In, Out]) Busy() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.busy
}

// run has the turn, and takes steps until no call waits or one step is slow.
func (g *Group[In, Out]) run() {
	for calls := g.take(); len(calls) > 0; calls = g.take() {
		began, passOn := time.Now(), time.AfterFunc(longestTurn, g.run)
		g.step(calls)
		kept := passOn.Stop()
		g.noteStep(len(calls), began)
		for _, call := range calls {
			close(call.done)
		}
		if !kept {
			return
		}
	}
}

// take returns the calls of the next step, and gives up the turn if there are none.
func (g *Group[In, Out]) take() []*Call[In, Out] {
	g.linger()
	g.mu.Lock()
	defer g.mu.Unlock()
	waiting := slices.DeleteFunc(g.waiting, func(call *Call[In, Out]) bool { return call.ctx.Err() != nil })
	n := min(len(waiting), g.most)
	g.waiting, g.busy = slices.Clone(waiting[n:]), n > 0
	return waiting[:n]
}
