// Package api is keepword's HTTP front, and a client of it. It holds no state:
// events go to the bus, and questions go to the services.
package api

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/bus/artefact"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
)

// DefaultAddr is where the front listens unless it is told otherwise.
const DefaultAddr = "127.0.0.1:7420"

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
	batches   chan struct{}   // One is held for each batch in hand.
	serving   context.Context // Done once the front begins to close.
}

// Serve answers on listener until ctx is done, and then finishes the requests
// in hand.
func Serve(ctx context.Context, env daemon.Env, listener net.Listener, door Admission) error {
	return daemon.Together(ctx,
		func(ctx context.Context) error { return door.Grants.Follow(ctx, env.Bus) },
		func(ctx context.Context) error { return serve(ctx, env, listener, door) })
}

func serve(ctx context.Context, env daemon.Env, listener net.Listener, door Admission) error {
	s := &server{
		log: env.Log, folder: env.Folder, Client: query.Client{Bus: env.Bus}, Admission: door, batches: make(chan struct{}, maxBatches),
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

// A route is one method and path, and who may use it.
type route struct {
	pattern string
	need    need
	handle  func(http.ResponseWriter, *http.Request) error
}

func (s *server) routes() []route {
	return slices.Concat(s.webRoutes(), s.inboxRoutes(), s.ledgerRoutes(), s.identityRoutes(), s.mirrorRoutes(), s.auditRoutes(), s.grantRoutes(), []route{
		{"GET /livez", everyone, live},
		{"GET /readyz", everyone, s.ready},
		{"GET /metrics", anyone, serveMetrics},
		{"GET /v1/status", anyone, s.status},
		{"POST /v1/events", anyone, s.postEvents},
		{"GET /v1/totals", anyone, s.totals},
		{"GET /v1/commitments", anyone, paged(commitmentFilter, s.Commitments)},
		{"GET /v1/findings", anyone, paged(findingFilter, s.Findings)},
		{"GET /v1/attestations", anyone, paged(attestationFilter, s.Attestations)},
		{"GET /v1/rejections", anyone, paged(rejectionFilter, s.Rejections)},
		{"GET /v1/trace/{channel}/{id}", anyone, s.trace},
		{"GET /v1/trust", anyone, paged(noFilter, s.Scores)},
		{"GET /v1/trust/{agent}", anyone, s.explain},
		{"GET /v1/artefacts", anyone, paged(artefactFilter, s.Artefacts)},
		{"GET /v1/artefacts/{name...}", anyone, s.getArtefact},
		{"PUT /v1/artefacts/{name...}", anyone, s.putArtefact},
		{"POST /v1/amendments", operator, s.amend},
	})
}

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			err := s.admit(r, route.need)
			if err == nil {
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
