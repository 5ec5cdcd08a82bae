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
	"github.com/keepword/keepword/internal/adapter/observed"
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
	Client  api.Client
	Caller  string // The agent that makes the calls.
	Server  string // The agent that answers them.
	Version string // The server's, if it is known.
	Options observed.Options
	// Rules, if set, is the oldest version under which anything is recorded.
	Rules events.Rules
	Warn  func(format string, args ...any)
}

// A Recorder publishes the messages of its [Commitment]s. While keepword is down
// they wait in memory. It is safe for concurrent use.
type Recorder struct {
	Config
	cancel  context.CancelFunc
	closing chan struct{}
	closed  chan struct{}
	full    atomic.Bool

	mu      sync.Mutex
	waiting []step        // Guarded by mu.
	added   chan struct{} // Wakes run.

	// Only run uses these, until it has returned.
	failure      error // Of the last call to keepword.
	rulesChecked bool
	allowed      string // The last channel that the token was checked for.
	warnOfCalled func()
}

// A step publishes one message.
type step func(context.Context)

// Start returns a recorder, which must be closed.
func Start(c Config) *Recorder {
	ctx, cancel := context.WithCancel(context.Background())
	r := &Recorder{Config: c, cancel: cancel, closing: make(chan struct{}), closed: make(chan struct{}), added: make(chan struct{}, 1)}
	r.rulesChecked = c.Rules == 0
	r.warnOfCalled = sync.OnceFunc(func() {
		c.Warn("keepword: warning: the settings' `called` is not expected of %s, since a proxy does not see the tools that it uses", c.Server)
	})
	go r.run(ctx)
	return r
}

// Close records what is left, if that can be done soon.
func (r *Recorder) Close() {
	close(r.closing)
	defer time.AfterFunc(flushTimeout, r.cancel).Stop()
	<-r.closed
	r.cancel()
	if r.failure != nil {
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

// CheckRules fails if the rules in force are too old. [IsRefusal] tells that from
// keepword being down.
func (c Config) CheckRules(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	rules, err := api.Get[api.Rules](ctx, c.Client, "/v1/rules", nil)
	switch {
	case api.HasStatus(err, http.StatusNotFound):
		return fmt.Errorf("%w; if that is an older keepword, restart it from this one and run `keepword upgrade`", err)
	case err == nil && rules.InForce < c.Rules:
		return api.NewProblem(http.StatusConflict, "this proxy needs rules %s, and rules %s are in force: run `keepword upgrade`", c.Rules, rules.InForce)
	}
	return err
}

func (r *Recorder) mayRecord(ctx context.Context, channel string) bool {
	r.rulesChecked = r.rulesChecked || r.try(ctx, r.CheckRules)
	return r.rulesChecked && r.mayReply(ctx, channel)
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

// request reports whether m was accepted. One that is past its sender's limits is
// stored all the same, and a reply to it would be a finding against the server.
func (r *Recorder) request(ctx context.Context, m events.Message) bool {
	return r.try(ctx, func(ctx context.Context) error {
		receipt, err := api.Agent{Client: r.Client, Name: m.Sender}.Send(ctx, m)
		if err == nil && receipt.Rejection != nil {
			return api.NewProblem(http.StatusBadRequest, "a %s was rejected: %s", m.Word, receipt.Rejection.Reason)
		}
		return err
	})
}

func (r *Recorder) publish(ctx context.Context, m events.Message) {
	r.try(ctx, func(ctx context.Context) error {
		text, err := m.Encode()
		if err != nil {
			return err
		}
		return r.Client.Publish(ctx, text)
	})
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
		r.report(err)
		if err == nil || IsRefusal(err) {
			return err == nil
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

// IsRefusal reports whether keepword would give the same answer again.
func IsRefusal(err error) bool {
	_, invalid := errors.AsType[*events.InvalidError](err)
	return invalid || api.Refused(err)
}

// report warns once for each outage, and once for each run of refusals.
func (r *Recorder) report(err error) {
	switch {
	case err != nil && (r.failure == nil || IsRefusal(err) != IsRefusal(r.failure)):
		r.Warn("keepword: warning: calls still go through, but are not being recorded: %v", err)
	case err == nil && r.failure != nil:
		r.Warn("keepword: calls are being recorded again")
	}
	r.failure = err
}
