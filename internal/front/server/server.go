// Package server is keepword's HTTP front. It holds no state:
// events go to the bus, and questions go to the services.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/bus/artefact"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	// maxHeaderBytes bounds a binary-mode event's attributes.
	maxHeaderBytes = 8 << 10
	drainTime      = 10 * time.Second
)

// A server answers the routes.
type server struct {
	query.Client
	log    zerolog.Logger
	folder daemon.Folder
	Admission
	artefacts artefact.Store
	batches   *semaphore.Weighted // One is held for each batch in hand.
	batchesOf sync.Map            // Each credential's share of those, by name.
	meter     access.Meter
	serving   context.Context // Done once the front begins to close.
}

// Serve answers on listener until ctx is done, and then finishes the requests
// in hand.
func Serve(ctx context.Context, env daemon.Env, listener net.Listener, admission Admission) error {
	return daemon.Together(ctx,
		func(ctx context.Context) error { return admission.Grants.Follow(ctx, env.Bus) },
		func(ctx context.Context) error { return serve(ctx, env, listener, admission) })
}

func serve(ctx context.Context, env daemon.Env, listener net.Listener, admission Admission) error {
	s := &server{
		log: env.Log, folder: env.Folder, Client: query.NewClient(env.Bus), Admission: admission, batches: semaphore.NewWeighted(maxBatches),
		artefacts: artefact.Store{Bus: env.Bus, Spool: string(env.Folder)}, serving: ctx,
	}
	front := &http.Server{
		Handler: s.handler(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: stdlog.New(env.Log, "", 0),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 10 * time.Minute, WriteTimeout: 10 * time.Minute, IdleTimeout: 2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- front.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if err := front.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return front.Close()
}

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			err := s.admit(r, route.who)
			if err = cmp.Or(err, checkPath(r)); err == nil {
				err = route.handle(w, r)
			}
			if err != nil {
				writeProblem(w, err)
			}
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := mux.Handler(r); pattern == "" {
			w = unrouted{w, r}
		}
		mux.ServeHTTP(w, r)
	})
}
