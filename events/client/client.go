// Package client is what a Go agent uses to speak on keepword's bus, to wait for
// what it asked for, and to do what it is asked.
//
// Every method outlasts a restart of NATS or keepword: it tries again, without
// repeating anything on the record, until its context is done.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
)

// A Config says who an agent is and how it reaches the bus.
type Config struct {
	Name     string        // Required.
	URL      string        // Of NATS. The default is nats://127.0.0.1:4222.
	Password string        // The token from `keepword agent add`; for one that has none, see [Agent.AnswerProbes].
	Channel  string        // For messages that name none. The default is "main".
	Prefix   string        // The first token of every subject. The default is "keepword".
	NATS     []nats.Option // Applied last, such as for TLS or a credentials file.
}

// An Agent speaks in one name. It is safe for concurrent use.
type Agent struct {
	name, channel, prefix string
	conn                  *nats.Conn
	js                    jetstream.JetStream
}

// Connect joins the bus. The connection then reconnects until it is closed.
func Connect(c Config) (*Agent, error) {
	if err := events.CheckName(c.Name); err != nil {
		return nil, fmt.Errorf("keepword: the agent's name %w", err)
	}
	options := []nats.Option{
		nats.Name(c.Name), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond),
		// A write that was held back must fail, not land after it was given up.
		nats.ReconnectBufSize(-1),
		// Permissions can then keep the answers to this agent from the others.
		nats.CustomInboxPrefix(nats.InboxPrefix + events.EscapeName(c.Name)),
	}
	if c.Password != "" {
		options = append(options, nats.UserInfo(c.Name, c.Password))
	}
	conn, err := nats.Connect(cmp.Or(c.URL, nats.DefaultURL), append(options, c.NATS...)...)
	if err != nil {
		return nil, fmt.Errorf("keepword: connect %s: %w", c.Name, err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("keepword: connect %s: %w", c.Name, err)
	}
	return &Agent{c.Name, cmp.Or(c.Channel, events.DefaultChannel), cmp.Or(c.Prefix, events.DefaultPrefix), conn, js}, nil
}

// Close leaves the bus. Methods that are running return an error.
func (a *Agent) Close() { a.conn.Close() }

// Send says any word in the agent's name, and returns once it is stored. What
// keepword finds in it arrives in the [Agent.Inbox].
//
// A message with no ID gets a random one. Give your own to make a retry safe
// across restarts too: a repeated id is dropped. A message that keepword would
// reject is not sent, and the error is an [*events.InvalidError].
func (a *Agent) Send(ctx context.Context, m events.Message) error {
	m = a.own(m)
	body, err := m.Encode()
	if err == nil {
		err = a.retry(ctx, answerTime, func(ctx context.Context) error {
			_, err := a.js.Publish(ctx, m.Subject(a.prefix), body)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("keepword: send %s: %w", m.Word, err)
	}
	return nil
}

func (a *Agent) own(m events.Message) events.Message {
	m.ID, m.Sender, m.Channel = cmp.Or(m.ID, rand.Text()), a.name, cmp.Or(m.Channel, a.channel)
	return m
}

// ErrNotKept says that a request ended without being [events.Resolution.Kept].
// The resolution that comes with it says how.
var ErrNotKept = errors.New("not kept")

// Command sends m as a COMMAND and waits for its outcome, through any hand-offs.
// The correlation id is the message's id, unless m has one.
//
// If ctx ends first, the commitment stays open. Call Command again with the same
// ID to go on waiting, or send CANCEL.
func (a *Agent) Command(ctx context.Context, m events.Message) (events.Resolution, error) {
	return a.request(ctx, events.WordCommand, m)
}

// Query is [Agent.Command] for a QUERY. The answer is the reply's content.
func (a *Agent) Query(ctx context.Context, m events.Message) (events.Resolution, error) {
	return a.request(ctx, events.WordQuery, m)
}

func (a *Agent) request(ctx context.Context, word events.Word, m events.Message) (events.Resolution, error) {
	m = a.own(m)
	m.Word, m.CorrelationID = word, cmp.Or(m.CorrelationID, m.ID)
	if err := a.Send(ctx, m); err != nil {
		return events.Resolution{}, err
	}
	about := events.OutcomeRequest{Ref: events.Ref{Channel: m.Channel, CorrelationID: m.CorrelationID}, MessageID: m.ID, Wait: pollTime}
	for {
		r, err := call[events.Resolution](ctx, a, events.CallOutcome, about, about.Wait)
		switch {
		case err != nil || r.Kept():
			return r, err
		case !r.Commitment.State.Live():
			return r, fmt.Errorf("keepword: %s %q was %w: %s", word, m.CorrelationID, ErrNotKept, why(r))
		}
	}
}

func why(r events.Resolution) string {
	switch {
	case len(r.Findings) > 0:
		return r.Findings[0].Text
	case r.Reply != nil:
		return fmt.Sprintf("%s said %s: %.200q", r.Reply.Sender, r.Reply.Word, r.Reply.Content)
	}
	return "it is " + string(r.Commitment.State)
}

// Inbox returns a page of the accepted messages that are meant for the agent or
// its pools, and of its own findings and rejections. Reading takes nothing out.
func (a *Agent) Inbox(ctx context.Context, r events.InboxRequest) (events.Page, error) {
	return call[events.Page](ctx, a, events.CallInbox, r, r.Wait)
}
