package bus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// The stages of a process that read one stream need it delivered only once. When one has caught
// up with another, it gives up its consumer and becomes a guest of the other's.

// ErrParted ends a reader that shared another's consumer, since that one has ended or
// one of them was too slow. Nothing is wrong with the stream, so start another at once.
var ErrParted = errors.New("it no longer shares another reader's records")

// guestPatience is the longest that a host and a guest wait for each other.
const guestPatience = 250 * time.Millisecond

// hosts matches up the pullers of a stream that may share.
type hosts struct {
	mu      sync.Mutex // Guards the rest, and each puller's guests.
	waiting *puller    // The last that caught up, unless it has had a record since.
	next    uint64     // What it waits for.
}

// A guest is a puller whose records are handed on by another's goroutine.
type guest struct {
	*puller
	ctx     context.Context // Done once it is to get no more.
	end     context.CancelCauseFunc
	handing sync.Mutex
}

// meet is for a puller that has caught up. It returns nil, unless that has now become a guest.
func (h *hosts) meet(ctx context.Context, p *puller) *guest {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == nil || h.next != p.next || len(p.guests) > 0 {
		h.waiting, h.next = p, p.next
		return nil
	}
	g := &guest{puller: p}
	g.ctx, g.end = context.WithCancelCause(ctx)
	h.waiting.guests = append(h.waiting.guests, g)
	return g
}

// guestsOf returns those of a puller that is about to move on or to end. It gets no more until it has caught up again.
func (h *hosts) guestsOf(p *puller) []*guest {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == p {
		h.waiting = nil
	}
	p.guests = slices.DeleteFunc(p.guests, func(g *guest) bool { return g.ctx.Err() != nil })
	return p.guests
}

func dismiss(guests ...*guest) {
	for _, g := range guests {
		g.end(ErrParted)
	}
}

// handToAll is [puller.hand] for a puller and its guests.
func (p *puller) handToAll(ctx context.Context, r Record, bytes int) error {
	guests := p.hosts.guestsOf(p)
	for _, g := range guests {
		g.take(r, bytes)
	}
	if len(guests) > 0 && p.isFull() {
		waiting := slices.Clone(guests)
		defer time.AfterFunc(guestPatience, func() { dismiss(waiting...) }).Stop()
	}
	return p.hand(ctx, r, bytes)
}

func (g *guest) take(r Record, bytes int) {
	g.handing.Lock()
	defer g.handing.Unlock()
	if g.ctx.Err() != nil {
		return
	}
	if g.isFull() {
		defer time.AfterFunc(guestPatience, func() { dismiss(g) }).Stop()
	}
	_ = g.hand(g.ctx, r, bytes) // It fails only once the guest has ended.
}

// stay returns once the guest has been handed its last record.
func (g *guest) stay() error {
	<-g.ctx.Done()
	g.handing.Lock()
	defer g.handing.Unlock()
	return context.Cause(g.ctx)
}
