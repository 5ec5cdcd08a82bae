package client

import (
	"context"
	"sync"

	"github.com/nats-io/nats.go"
)

// A link tells calls when the connection that they began on is lost.
type link struct {
	mu  sync.Mutex // Guards the rest.
	up  context.Context
	end context.CancelFunc
}

// watchLink follows a connection until it is closed.
func watchLink(conn *nats.Conn) *link {
	l, changes := new(link), conn.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	l.up, l.end = context.WithCancel(context.Background())
	go func() {
		for status := conn.Status(); status != nats.CLOSED; status = <-changes {
			if status == nats.RECONNECTING {
				l.lose()
			}
		}
	}()
	return l
}

func (l *link) lose() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end()
	l.up, l.end = context.WithCancel(context.Background())
}

// current returns a context that ends when the connection is next lost. Closing it fails a call by itself.
func (l *link) current() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.up
}
