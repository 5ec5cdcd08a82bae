package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
)

const (
	maxUnrecorded  = 1024
	publishTimeout = 5 * time.Second
	// replyTimeout is how long a reply is tried for, since its request is on the
	// record and would otherwise stall.
	replyTimeout = 30 * time.Second
	// flushTimeout is within the five seconds that clients give a server to exit.
	flushTimeout = 3 * time.Second
)

// A recorder publishes tool calls as messages, in order and in the background.
type recorder struct {
	Proxy
	entries      chan entry
	closing      chan struct{}
	closed       chan struct{}
	cancel       context.CancelFunc
	failing      atomic.Bool
	tokenChecked bool // See [recorder.mayReply].
}

// An entry is one step of a call, in the word that a COMMAND would take.
type entry struct {
	call    *call
	word    events.Word
	content string
}

func startRecorder(p Proxy) *recorder {
	ctx, cancel := context.WithCancel(context.Background())
	r := &recorder{Proxy: p, entries: make(chan entry, maxUnrecorded), closing: make(chan struct{}), closed: make(chan struct{}), cancel: cancel}
	go r.run(ctx)
	return r
}

// add never waits.
func (r *recorder) add(c *call, word events.Word, content string) {
	select {
	case r.entries <- entry{c, word, content}:
	default:
		r.report(errors.New("keepword is not keeping up"))
	}
}

// close records what is left, if that can be done soon.
func (r *recorder) close() {
	close(r.closing)
	defer time.AfterFunc(flushTimeout, r.cancel).Stop()
	<-r.closed
}

func (r *recorder) run(ctx context.Context) {
	defer close(r.closed)
	for {
		select {
		case e := <-r.entries:
			r.record(ctx, e)
		case <-r.closing:
			for len(r.entries) > 0 {
				r.record(ctx, <-r.entries)
			}
			return
		}
	}
}

func (r *recorder) record(ctx context.Context, e entry) {
	switch c := e.call; {
	case e.word == events.WordCommand:
		c.kind = events.WordCommand
		if c.readOnly() {
			c.kind = events.WordQuery
		}
		c.opened = r.mayReply(ctx) && r.publish(ctx, r.message(e)) == nil
	case c.opened: // Otherwise the reply would be an orphan.
		m := r.message(e)
		_, _ = backoff.Retry(ctx, func() (_ struct{}, err error) {
			if err = r.publish(ctx, m); api.HasStatus(err, http.StatusForbidden) {
				err = backoff.Permanent(err)
			}
			return struct{}{}, err
		}, backoff.WithMaxElapsedTime(replyTimeout))
	}
}

// mayReply reports false if the token cannot speak for the server. A request on
// the record would then count against a server that did its work.
func (r *recorder) mayReply(ctx context.Context) bool {
	if r.tokenChecked || !strings.HasPrefix(r.Client.Token, access.TokenPrefix) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	_, err := api.Agent{Client: r.Client, Name: r.Server}.Channel(ctx, events.ChannelRequest{Channel: r.Channel, Paging: events.Paging{After: events.FromNow}})
	if api.HasStatus(err, http.StatusForbidden) {
		err = fmt.Errorf("the token must be of a relay with --relay-for %s,%s and --channel %s", r.Caller, r.Server, r.Channel)
	}
	r.tokenChecked = err == nil
	if err != nil {
		r.report(err)
	}
	return r.tokenChecked
}

func (r *recorder) message(e entry) events.Message {
	m := events.Message{ID: rand.Text(), Word: e.word, Sender: r.Server, Channel: r.Channel, CorrelationID: e.call.id, Content: e.content}
	switch {
	case e.word == events.WordCommand:
		m.Word, m.Sender, m.Target = e.call.kind, r.Caller, r.Server
		if m.Word == events.WordCommand && events.CheckName(e.call.tool) == nil {
			m.Capability = e.call.tool
		}
	case e.word == events.WordCancel:
		m.Sender = r.Caller
	case e.word == events.WordDone && e.call.kind == events.WordQuery:
		m.Word = events.WordResponse
	}
	return m
}

func (r *recorder) publish(ctx context.Context, m events.Message) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	text, err := m.Encode()
	if err == nil {
		err = r.Client.Publish(ctx, text)
	}
	r.report(err)
	return err
}

// report warns once for each outage.
func (r *recorder) report(err error) {
	switch was := r.failing.Swap(err != nil); {
	case err != nil && !was:
		r.Warn("keepword: warning: tool calls still go through, but are not being recorded: %v", err)
	case err == nil && was:
		r.Warn("keepword: tool calls are being recorded again")
	}
}
