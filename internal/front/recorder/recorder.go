// Package recorder puts what a proxy sees on the record, in order and in the
// background, so that keepword can never delay or fail a call.
package recorder

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
)

const (
	// maxWaiting is how many messages may wait for keepword before new requests and
	// progress are left out. What closes a request is never left out.
	maxWaiting     = 1024
	publishTimeout = 5 * time.Second
	maxRetryDelay  = 2 * time.Second
	// flushTimeout is within the five seconds that MCP clients give a server to exit.
	flushTimeout = 3 * time.Second
)

// A Config says whose calls are recorded, and where.
type Config struct {
	Client    api.Client
	Caller    string // The agent that makes the calls.
	Server    string // The agent that answers them.
	Version   string // The server's, if it is known.
	NoContent bool
	Warn      func(format string, args ...any)
}

// A Recorder publishes the messages of its [Commitment]s. While keepword is down
// they wait in memory. It is safe for concurrent use.
type Recorder struct {
	Config
	cancel  context.CancelFunc
	closing chan struct{}
	closed  chan struct{}
	failing atomic.Bool
	full    atomic.Bool

	mu      sync.Mutex
	waiting []step        // Guarded by mu.
	added   chan struct{} // Wakes run.

	allowed string // The last channel that the token was checked for. Only run uses it.
}

// A step publishes one message.
type step func(context.Context)

// Start returns a recorder, which must be closed.
func Start(c Config) *Recorder {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Recorder{Config: c, cancel: cancel, closing: make(chan struct{}), closed: make(chan struct{}), added: make(chan struct{}, 1)}
	go r.run(ctx)
	return r
}

// Close records what is left, if that can be done soon.
func (r *Recorder) Close() {
	close(r.closing)
	defer time.AfterFunc(flushTimeout, r.cancel).Stop()
	<-r.closed
	r.cancel()
	if r.failing.Load() {
		r.Warn("keepword: warning: some calls are missing from the record, or were left open on it")
	}
}

// hasRoom reports whether something that can be left out may be added.
func (r *Recorder) hasRoom() bool {
	r.mu.Lock()
	room := len(r.waiting) < maxWaiting
	r.mu.Unlock()
	if !room && !r.full.Swap(true) {
		r.Warn("keepword: warning: %d messages are waiting for keepword, so new calls are left off the record", maxWaiting)
	}
	return room
}

func (r *Recorder) add(s step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, s)
	select {
	case r.added <- struct{}{}:
	default:
	}
}

func (r *Recorder) run(ctx context.Context) {
	defer close(r.closed)
	for closing := false; !closing; {
		select {
		case <-r.added:
		case <-r.closing:
			closing = true
		}
		for s := r.next(); s != nil; s = r.next() {
			s(ctx)
		}
	}
}

// next takes the oldest step that waits, if any does.
func (r *Recorder) next() step {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.waiting) == 0 {
		r.full.Store(false)
		return nil
	}
	s := r.waiting[0]
	r.waiting[0], r.waiting = nil, r.waiting[1:]
	return s
}

// mayReply reports false if the token cannot speak for both agents. A request on
// the record would then count against a server that did its work.
func (r *Recorder) mayReply(ctx context.Context, channel string) bool {
	if r.allowed == channel || !strings.HasPrefix(r.Client.Token, access.TokenPrefix) {
		return true
	}
	allowed := r.try(ctx, func(ctx context.Context) error {
		_, err := api.Agent{Client: r.Client, Name: r.Server}.Channel(ctx, events.ChannelRequest{Channel: channel, Paging: events.Paging{After: events.FromNow}})
		if api.HasStatus(err, http.StatusForbidden) {
			return api.NewProblem(http.StatusForbidden, "the token must be of a relay with --relay-for %s,%s and --channel %s", r.Caller, r.Server, channel)
		}
		return err
	})
	if allowed {
		r.allowed = channel
	}
	return allowed
}

// publish reports whether m was stored.
func (r *Recorder) publish(ctx context.Context, m events.Message) bool {
	text, err := m.Encode()
	if err != nil {
		r.report(fmt.Errorf("a %s is not valid: %w", m.Word, err))
		return false
	}
	stored := r.try(ctx, func(ctx context.Context) error { return r.Client.Publish(ctx, text) })
	if stored {
		r.report(nil)
	}
	return stored
}

// try makes a call until it succeeds, keepword refuses it, or it fails while the
// recorder is closing. Giving up sooner could leave a request to stall unanswered.
func (r *Recorder) try(ctx context.Context, call func(context.Context) error) bool {
	delays := backoff.NewExponentialBackOff()
	delays.MaxInterval = maxRetryDelay
	for last := false; ; {
		attempt, cancel := context.WithTimeout(ctx, publishTimeout)
		err := call(attempt)
		cancel()
		if err == nil {
			return true
		}
		r.report(err)
		if isRefusal(err) {
			return false
		}
		if last {
			r.cancel()
			return false
		}
		select {
		case <-time.After(delays.NextBackOff()):
		case <-r.closing:
			last = true
		}
	}
}

// isRefusal reports whether keepword would give the same answer again.
func isRefusal(err error) bool {
	p, ok := errors.AsType[*api.Problem](err)
	return ok && p.Status < http.StatusInternalServerError && p.Status != http.StatusTooManyRequests
}

// report warns once for each outage.
func (r *Recorder) report(err error) {
	switch was := r.failing.Swap(err != nil); {
	case err != nil && !was:
		r.Warn("keepword: warning: calls still go through, but are not being recorded: %v", err)
	case err == nil && was:
		r.Warn("keepword: calls are being recorded again")
	}
}
