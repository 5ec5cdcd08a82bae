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
	"github.com/keepword/keepword/internal/front/receiver"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
	"github.com/keepword/keepword/internal/service/retention"
	"github.com/keepword/keepword/internal/service/settings"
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
	artefacts    artefact.Store
	batches      *semaphore.Weighted // One is held for each batch in hand.
	batchesOf    sync.Map            // Each credential's share of those, by name.
	meter        access.Meter
	runs         runCache
	keeper       *retention.Keeper
	receiver     *receiver.Receiver
	refusedSpans zerolog.Logger  // It writes one line a minute at most.
	serving      context.Context // Done once the front begins to close.
}

// Serve answers on listener until ctx is done, and then finishes the requests
// in hand. Beside that it records the traces that any replica has taken.
func Serve(ctx context.Context, env daemon.Env, listener net.Listener, admission Admission, local settings.Settings) error {
	s := &server{
		log: env.Log, folder: env.Folder, Client: query.NewClient(env.Bus), Admission: admission, batches: semaphore.NewWeighted(maxBatches),
		artefacts: artefact.Store{Bus: env.Bus, Spool: string(env.Folder)}, refusedSpans: env.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
	}
	s.keeper = &retention.Keeper{Env: env, Settings: local.Retention}
	s.receiver = receiver.New(receiver.Config{Bus: env.Bus, Log: env.Log, Options: local.Observed, Quiet: time.Duration(local.TraceQuiet), Allow: s.mayRelay})
	return daemon.Together(ctx,
		func(ctx context.Context) error { return admission.Grants.Follow(ctx, env.Bus) },
		s.receiver.Run, s.keeper.Run,
		func(ctx context.Context) error { return s.serve(ctx, listener) })
}

func (s *server) serve(ctx context.Context, listener net.Listener) error {
	s.serving = ctx
	front := &http.Server{
		Handler: s.handler(), MaxHeaderBytes: maxHeaderBytes, ErrorLog: stdlog.New(s.log, "", 0),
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
	s.addPages(mux)
	for _, route := range s.routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			err := s.admit(r, route.who)
			if err = cmp.Or(err, checkPath(r)); err == nil {
				err = route.handle(w, r)
			}
			switch {
			case err == nil:
			case route.pattern == tracesRoute:
				s.writeStatus(w, r, err)
			default:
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
