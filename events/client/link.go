package client

import (
	"context"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// A link tells when a connection is lost.
type link struct {
	up atomic.Pointer[context.Context]
}

// watchLink follows a connection until it is closed.
func watchLink(conn *nats.Conn) *link {
	l, changes := new(link), conn.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	lose := l.renew()
	go func() {
		for !conn.IsClosed() && <-changes != nats.CLOSED {
			lost := lose
			lose = l.renew()
			lost()
		}
	}()
	return l
}

func (l *link) renew() (lose func()) {
	up, lose := context.WithCancel(context.Background())
	l.up.Store(&up)
	return lose
}

// current returns a context that ends when the connection is next lost.
func (l *link) current() context.Context { return *l.up.Load() }
