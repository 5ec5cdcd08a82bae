// Package client is what a Go agent uses to speak on keepword's bus, to wait for
// what it asked for, and to do what it is asked.
//
// Every method outlasts a restart of NATS or keepword: it tries again, without
// repeating anything on the record, until its context is done. A revoked
// credential is an error at once.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/group"
)

// A Config says who an agent is and how it reaches the bus.
type Config struct {
	Name     string        // Required.
	URL      string        // Of NATS. The default is nats://127.0.0.1:4222.
	Password string        // The token from `keepword agent add`; for one that has none, see [Agent.AnswerProbes].
	Channel  string        // For messages that name none. The default is "main".
	Prefix   string        // The first token of every subject. The default is "keepword".
	NATS     []nats.Option // Applied last, such as for TLS or a credentials file.
	// HTTP is the URL of the HTTP front, which artefacts go through. The default is
	// KEEPWORD_URL or, if URL is the default too, http://127.0.0.1:7420.
	HTTP string
	// Version names the agent's build, prompt or model, on all that it says.
	Version string
}

// An Agent speaks in one name. It is safe for concurrent use.
type Agent struct {
	name, channel, prefix string
	version               string
	httpURL, token        string
	conn                  *nats.Conn
	link                  *link
	js                    jetstream.JetStream
	shared                *group.Group[*nats.Msg, struct{}]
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
	a := &Agent{
		name: c.Name, channel: cmp.Or(c.Channel, events.DefaultChannel), prefix: cmp.Or(c.Prefix, events.DefaultPrefix),
		version: c.Version, httpURL: c.httpURL(), token: c.Password, conn: conn, link: watchLink(conn), js: js,
	}
	a.shared = group.NewLingering(a.publishTogether)
	return a, nil
}

// httpURL is empty if it is not known. The local front may be another system's than the bus's.
func (c Config) httpURL() string {
	given := cmp.Or(c.HTTP, os.Getenv("KEEPWORD_URL"))
	if given == "" && cmp.Or(c.URL, nats.DefaultURL) == nats.DefaultURL {
		return "http://127.0.0.1:7420"
	}
	return strings.TrimRight(given, "/")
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
	if err == nil && m.MinTrust > 0 {
		err = a.checkMinTrustHolds(ctx)
	}
	if err == nil {
		err = a.publish(ctx, m.Subject(a.prefix), body)
	}
	if err != nil {
		return fmt.Errorf("keepword: send %s: %w", m.Word, err)
	}
	return nil
}

func (a *Agent) own(m events.Message) events.Message {
	m.ID, m.Sender, m.Channel = cmp.Or(m.ID, rand.Text()), a.name, cmp.Or(m.Channel, a.channel)
	m.AgentVersion = cmp.Or(m.AgentVersion, a.version)
	return m
}

// Inbox returns a page of the accepted messages that are meant for the agent or
// its pools, and of its own findings and rejections. Reading takes nothing out.
func (a *Agent) Inbox(ctx context.Context, r events.InboxRequest) (events.Page, error) {
	return call[events.Page](ctx, a, events.CallInbox, r, r.Wait)
}
