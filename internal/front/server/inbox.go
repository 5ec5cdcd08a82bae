package server

import (
	"context"
	"io"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
)

const maxCallBytes = 64 << 10

// callRoute passes a call to ingest just as an agent on NATS would make it.
func (s *server) callRoute(call events.Call, who audience) route {
	return route{"POST /v1/agents/{agent}/" + string(call), who, func(w http.ResponseWriter, r *http.Request) error { return s.passOn(w, r, call, who) }}
}

func (s *server) passOn(w http.ResponseWriter, r *http.Request, call events.Call, who audience) error {
	request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	if err == nil && call == events.CallTasks {
		err = s.payForReply(s.principal(r), r.PathValue("agent"), request)
	}
	if err != nil {
		return err
	}
	// A call that is waiting must not hold up the front's shutdown.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.serving, cancel)()
	answer, err := s.Call(ctx, call, bus.Caller{Name: r.PathValue("agent"), Via: s.principal(r).via()}, request)
	if err != nil && s.serving.Err() != nil {
		return api.NewProblem(http.StatusServiceUnavailable, "keepword is stopping; try again")
	}
	// The credential may have ended while the call waited.
	if err := s.admit(r, who); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, jsontext.Value(answer), err)
}
