package daemon

import (
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

const (
	echoTime = time.Second
	// missedEchoes in a row show that a node is cut off.
	missedEchoes = 3
)

// A splitWatch moves a connection off a node that is cut off from its cluster. Such a
// node goes on answering its own clients, and for a while may think that it leads. So
// the watch keeps a connection to each other node, and asks for an echo from there.
type splitWatch struct {
	conn    *nats.Conn
	options []nats.Option // The credentials and TLS of conn.
	others  map[string]echo
}

// An echo is a connection to one node, which answers on a subject.
type echo struct {
	*nats.Conn
	subject string
}

// watchForSplit runs until conn is closed.
func watchForSplit(conn *nats.Conn, options []nats.Option, log zerolog.Logger) {
	w := splitWatch{conn, options, map[string]echo{}}
	for missed, tick := 0, time.Tick(echoTime); !conn.IsClosed(); <-tick {
		missed++
		if !conn.IsConnected() || !w.isAlone() {
			missed = 0
		}
		if missed == missedEchoes {
			log.Warn().Str("node", conn.ConnectedServerName()).Msg("this NATS node is cut off from the others; moving to another")
			missed, _ = 0, conn.ForceReconnect() // It fails only on a closed connection.
		}
	}
	for _, e := range w.others {
		e.Close()
	}
}

// isAlone reports whether some other node runs, and none of those hears this one.
func (w splitWatch) isAlone() bool {
	var heard, running atomic.Bool
	var asking sync.WaitGroup
	for _, server := range w.conn.Servers() {
		if e, ok := w.echoAt(server); ok && e.ConnectedServerId() != w.conn.ConnectedServerId() {
			asking.Go(func() {
				if _, err := w.conn.Request(e.subject, nil, echoTime); err == nil {
					heard.Store(true)
				} else if e.FlushTimeout(echoTime) == nil {
					running.Store(true)
				}
			})
		}
	}
	asking.Wait()
	return running.Load() && !heard.Load()
}

// echoAt returns the echo at a server, which it connects to if need be.
func (w splitWatch) echoAt(server string) (echo, bool) {
	if e, ok := w.others[server]; ok && !e.IsClosed() {
		return e, true
	}
	address, err1 := url.Parse(server)
	own, err2 := url.Parse(w.conn.ConnectedUrl())
	if err1 != nil || err2 != nil {
		return echo{}, false
	}
	address.User = own.User
	conn, err := nats.Connect(address.String(), append([]nats.Option{
		nats.Name(w.conn.Opts.Name + " echo"), nats.NoReconnect(), nats.IgnoreDiscoveredServers(), nats.Timeout(echoTime / 2),
	}, w.options...)...)
	if err != nil {
		return echo{}, false
	}
	e := echo{conn, conn.NewInbox()}
	w.others[server] = e
	_, err = conn.Subscribe(e.subject, func(m *nats.Msg) { _ = m.Respond(nil) })
	return e, err == nil
}
