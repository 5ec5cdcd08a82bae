// Package embedded runs a NATS server inside the process, with keepword's two
// accounts.
//
// The streams and services live in one account, which only the operator's token
// opens. Agents live in another, which has no JetStream and imports only the
// subjects that they may speak on. Permissions within one account would not do,
// since the server does not check reply subjects.
package embedded

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
)

// Options configure a server.
type Options struct {
	Dir   string // Where the streams are kept.
	Addr  string // Host and port; port 0 picks a free one.
	Token string // The operator's.
	// NoSync acknowledges a message before it is on disk. A power cut can then
	// lose the last two minutes.
	NoSync bool
	// Closed admits nobody without a credential.
	Closed bool
	// Hold keeps connections from other processes waiting until [Server.Admit].
	Hold   bool
	Grants *access.Registry // Nil if there are none.
	TLS    *tls.Config      // Nil for none.
	Log    zerolog.Logger
}

// A Server is a running NATS server.
type Server struct {
	nats   *server.Server
	token  string
	closed bool
	grants *access.Registry
	floods access.Meter // Of what agents send on their connections.

	admitting chan struct{} // Closed once connections are no longer held.
	before    func()        // Set by then, and called before each is let in.
	admitOnce sync.Once
}

// Start returns once the server takes connections.
func Start(o Options) (*Server, error) {
	opts, err := o.serverOptions()
	if err != nil {
		return nil, err
	}
	s := &Server{token: o.Token, closed: o.Closed, grants: cmp.Or(o.Grants, new(access.Registry)), admitting: make(chan struct{})}
	if !o.Hold {
		s.Admit(func() {})
	}
	opts.CustomClientAuthentication = authenticator{s}
	if s.nats, err = server.NewServer(opts); err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	log := &serverLog{Logger: o.Log}
	s.nats.SetLogger(log, false, false)
	s.nats.Start()
	if fatal := log.fatal.Load(); fatal != nil || !s.nats.ReadyForConnections(10*time.Second) {
		s.Stop()
		if fatal == nil {
			return nil, errors.New("start NATS: it did not come up")
		}
		return nil, fmt.Errorf("start NATS (--nats sets its address): %s", *fatal)
	}
	return s, nil
}

func (o Options) serverOptions() (*server.Options, error) {
	opts := new(server.Options)
	if err := opts.ProcessConfigString(access.Accounts(events.DefaultPrefix, "", "")); err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(o.Addr)
	if err == nil {
		opts.Port, err = strconv.Atoi(port)
	}
	if err != nil {
		return nil, fmt.Errorf("the NATS address %q is not HOST:PORT", o.Addr)
	}
	if opts.Port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	opts.Host, opts.ServerName, opts.NoSigs = host, "keepword", true
	opts.JetStream, opts.StoreDir, opts.SyncAlways = true, o.Dir, !o.NoSync
	opts.JetStreamMaxStore = 1 << 60 // Its default is a share of what is free at the start, and never grows.
	opts.TLSConfig, opts.TLSTimeout = o.TLS, 5
	return opts, nil
}

// Admit lets in the connections that [Options.Hold] keeps waiting, and all later
// ones. It calls before ahead of each, perhaps concurrently. Only the first call counts.
func (s *Server) Admit(before func()) {
	s.admitOnce.Do(func() {
		s.before = before
		close(s.admitting)
	})
}

// URL returns where agents connect.
func (s *Server) URL() string { return s.nats.ClientURL() }

// InProcess is the option that connects to s without a socket, and so without TLS.
func (s *Server) InProcess() nats.Option { return nats.InProcessServer(s.nats) }

// Stop shuts the server down and waits for it.
func (s *Server) Stop() {
	s.Admit(func() {}) // Shutting down waits for every connection.
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog passes on the server's warnings, and keeps what stopped it.
type serverLog struct {
	zerolog.Logger
	fatal atomic.Pointer[string]
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}
func (l *serverLog) Errorf(format string, args ...any)  { l.Error().Msgf(format, args...) }
func (l *serverLog) Warnf(format string, args ...any)   { l.Warn().Msgf(format, args...) }
func (l *serverLog) Noticef(format string, args ...any) { l.Debug().Msgf(format, args...) }
func (*serverLog) Debugf(string, ...any)                {}
func (*serverLog) Tracef(string, ...any)                {}

// Open runs a server on a folder of streams for the caller alone, until stop is called.
func Open(dir string) (conn *nats.Conn, stop func(), _ error) {
	token := rand.Text()
	s, err := Start(Options{Dir: dir, Addr: "127.0.0.1:0", Token: token, Closed: true, Log: zerolog.Nop()})
	if err != nil {
		return nil, nil, err
	}
	if conn, err = nats.Connect(s.URL(), nats.Token(token)); err != nil {
		s.Stop()
		return nil, nil, err
	}
	return conn, func() {
		conn.Close()
		s.Stop()
	}, nil
}
