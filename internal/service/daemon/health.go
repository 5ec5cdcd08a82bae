package daemon

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/metrics"
)

// health answers an orchestrator's questions about a service.
type health struct {
	bus  atomic.Pointer[bus.Bus] // Set once the service has started.
	held []func() error
}

// serve listens on addr, unless that is empty. It does so before NATS is
// reached, so that a service which is waiting for it is seen to be alive.
func (h *health) serve(addr string, log zerolog.Logger) (stop func(), _ error) {
	if addr == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("--health: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics.Handler())
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := h.check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // If it fails, so does liveness.
	log.Info().Str("health", "http://"+listener.Addr().String()).Msg("listening")
	return func() { _ = server.Close() }, nil
}

func (h *health) check() (err error) {
	if b := h.bus.Load(); b == nil || !b.Conn.IsConnected() {
		return errors.New("waiting for NATS")
	}
	for _, held := range h.held {
		err = errors.Join(err, held())
	}
	return err
}
