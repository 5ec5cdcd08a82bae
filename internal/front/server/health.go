package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/keepword/keepword/internal/bus/metrics"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/service/daemon"
	"github.com/keepword/keepword/internal/service/query"
)

func live(w http.ResponseWriter, _ *http.Request) error {
	_, _ = io.WriteString(w, "alive\n")
	return nil
}

// ready answers 200 while messages can be stored and this process's stages work,
// however the mirror fares.
func (s *server) ready(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if _, err := s.Bus.Messages.End(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.Bus.CheckRoom(0), daemon.CheckStages(s.Bus)); err != nil {
		return api.NewProblem(http.StatusServiceUnavailable, "%v", err)
	}
	_, err := w.Write([]byte("ready\n" + s.mirrorNote(ctx)))
	return err
}

func serveMetrics(w http.ResponseWriter, r *http.Request) error {
	metrics.Handler().ServeHTTP(w, r)
	return nil
}

func (s *server) status(r *http.Request) (answer api.Status, _ error) {
	b := s.Bus
	// The ends are read first, so that the wait for the heartbeats is not counted as lag.
	ends := map[string]uint64{}
	for _, stage := range pipeline.Stages {
		end, err := b.Stream(stage.In).End(r.Context())
		if err != nil {
			return answer, err
		}
		ends[stage.Name] = end.Seq
	}
	rules, err1 := s.rules(r.Context())
	beats, err2 := b.Heartbeats(r.Context())
	status := api.Status{Rules: rules, Server: b.Conn.ConnectedServerVersion(), Copies: b.Messages.Copies, Writes: b.Writes}
	var err3 error
	status.Archive, err3 = s.keeper.Status(r.Context())
	status.NotSigning = query.NewClient(b).WhyNotSigning(r.Context())
	if full := b.CheckRoom(0); full != nil {
		status.Refusing = full.Error()
	}
	add := func(service, role string) (found bool) {
		for _, beat := range beats {
			if beat.Role == role {
				found = true
				status.Replicas = append(status.Replicas, api.Replica{
					Service: service, Stage: role, Host: beat.Host, Ready: beat.Ready, HeldUp: beat.HeldUp, Rules: beat.Rules,
					Partitions: beat.Owns, Lag: ends[role] - min(ends[role], beat.Position),
				})
			}
		}
		return found
	}
	for _, stage := range pipeline.Stages {
		if !add(stage.Service, stage.Name) {
			status.Missing = append(status.Missing, stage.Name)
		}
	}
	add(query.Persister, query.Persister)
	return status, cmp.Or(err1, err2, err3)
}
