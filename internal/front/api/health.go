package api

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/metrics"
	"github.com/keepword/keepword/internal/service/query"
)

func live(w http.ResponseWriter, _ *http.Request) error {
	_, _ = io.WriteString(w, "alive\n")
	return nil
}

// ready answers 200 while messages can be stored, however the mirror fares.
func (s *server) ready(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if _, err := s.Bus.Messages.End(ctx); err != nil {
		return err
	}
	_, err := w.Write([]byte("ready\n" + s.mirrorNote(ctx)))
	return err
}

func serveMetrics(w http.ResponseWriter, r *http.Request) error {
	metrics.Handler().ServeHTTP(w, r)
	return nil
}

// Status is what is running.
type Status struct {
	Server   string         `json:"nats_version"`
	Copies   int            `json:"stream_replicas"`
	Writes   bus.Durability `json:"writes"`
	Replicas []Replica      `json:"replicas"`
	// Missing lists the stages that no replica runs.
	Missing []string `json:"missing"`
}

// A Replica is one process's part in one stage.
type Replica struct {
	Service    string `json:"service"`
	Stage      string `json:"stage"`
	Host       string `json:"host"`
	Ready      bool   `json:"ready"`
	Partitions []int  `json:"partitions"`
	Lag        uint64 `json:"lag"` // Records of its input.
}

func (s *server) status(w http.ResponseWriter, r *http.Request) error {
	b := s.Bus
	stages := []struct {
		service, name string
		input         *bus.Stream
		end           bus.End
	}{
		{service: query.Ingest, name: "tracker", input: b.Messages}, {service: query.Attestor, name: "attestor", input: b.Commitments},
		{service: query.Verifier, name: "relay", input: b.Commitments}, {service: query.Verifier, name: "ledger", input: b.Refusals},
		{service: query.Persister, name: query.Persister},
	}
	// The ends are read first, so that the wait for the beats is not counted as lag.
	for i, stage := range stages[:len(stages)-1] {
		var err error
		if stages[i].end, err = stage.input.End(r.Context()); err != nil {
			return err
		}
	}
	beats, err := b.Heartbeats(r.Context())
	status := Status{Server: b.Conn.ConnectedServerVersion(), Copies: b.Messages.Copies, Writes: b.Writes}
	for _, stage := range stages {
		before := len(status.Replicas)
		for _, beat := range beats {
			if beat.Role == stage.name {
				lag := stage.end.Seq - min(stage.end.Seq, beat.Position)
				status.Replicas = append(status.Replicas, Replica{stage.service, stage.name, beat.Host, beat.Ready, beat.Owns, lag})
			}
		}
		if len(status.Replicas) == before && stage.input != nil {
			status.Missing = append(status.Missing, stage.name)
		}
	}
	return writeJSON(w, http.StatusOK, status, err)
}
