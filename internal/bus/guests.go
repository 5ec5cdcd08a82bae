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

// guestPatience is how long a host and its guests may go without catching up, and so the longest that one can hold up another.
const guestPatience = 500 * time.Millisecond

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

// guestsOf returns those of a puller that is about to move on. It gets no more until it has caught up again.
func (h *hosts) guestsOf(p *puller) []*guest {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == p {
		h.waiting = nil
	}
	p.guests = slices.DeleteFunc(p.guests, func(g *guest) bool { return g.ctx.Err() != nil })
	return p.guests
}

// dismiss ends a puller's guests. Any goroutine may call it.
func (h *hosts) dismiss(p *puller) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.waiting == p {
		h.waiting = nil
	}
	for _, g := range p.guests {
		g.end(ErrParted)
	}
}

// handToAll is [puller.hand] for a puller and its guests.
func (p *puller) handToAll(ctx context.Context, r Record) error {
	guests := p.hosts.guestsOf(p)
	if len(guests) > 0 && p.parting == nil {
		p.parting = time.AfterFunc(guestPatience, func() { p.hosts.dismiss(p) })
	}
	for _, g := range guests {
		g.take(r)
	}
	err := p.hand(ctx, r, r.size)
	if err != nil || r.more {
		return err
	}
	if p.parting != nil {
		p.parting.Stop()
	}
	p.parting, p.asGuest = nil, p.hosts.meet(ctx, p)
	return nil
}

func (g *guest) take(r Record) {
	g.handing.Lock()
	defer g.handing.Unlock()
	if g.ctx.Err() == nil {
		_ = g.hand(g.ctx, r, r.size) // It fails only once the guest has ended.
	}
}

// stay returns once the guest has been handed its last record.
func (g *guest) stay() error {
	<-g.ctx.Done()
	g.handing.Lock()
	defer g.handing.Unlock()
	return context.Cause(g.ctx)
}
