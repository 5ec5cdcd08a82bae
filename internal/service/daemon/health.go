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
	"github.com/keepword/keepword/internal/rules/pipeline"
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
	b := h.bus.Load()
	if b == nil || !b.Conn.IsConnected() {
		return errors.New("waiting for NATS, or still starting")
	}
	err = CheckStages(b)
	for _, held := range h.held {
		err = errors.Join(err, held())
	}
	return err
}

// CheckStages fails while a stage of this process is held up, or is still rebuilding its
// state. Anyone may be told, so it leaves the cause to `keepword status`.
func CheckStages(b *bus.Bus) (err error) {
	for _, stage := range pipeline.Stages {
		switch own, runs := b.Own(stage.Name); {
		case own.HeldUp != "":
			err = errors.Join(err, fmt.Errorf("the %s is held up; see `keepword status`", stage.Name))
		case runs && !own.Ready:
			err = errors.Join(err, fmt.Errorf("the %s is rebuilding its state", stage.Name))
		}
	}
	return err
}
