package server

import (
	"net/http"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/trust"
)

func (s *server) explain(r *http.Request) (trust.Explanation, error) {
	explanation, err := s.Explain(r.Context(), r.PathValue("agent"))
	if who := s.principal(r); who.Role == events.RoleAgent || who.Role == events.RoleRelay {
		explanation.Movers = slices.DeleteFunc(explanation.Movers, func(m trust.Mover) bool { return !who.Allows(m.Channel) })
	}
	return explanation, err
}

// refInPath returns the conversation that a request's path names.
func refInPath(r *http.Request) events.Ref {
	return events.Ref{Channel: r.PathValue("channel"), CorrelationID: r.PathValue("id")}
}

func (s *server) trace(r *http.Request) (api.Trace, error) {
	ref := refInPath(r)
	tasks, err := s.Trace(r.Context(), ref)
	if err == nil && len(tasks) == 0 {
		err = api.NewProblem(http.StatusNotFound, "nothing was asked under %q in the channel %q", ref.CorrelationID, ref.Channel)
	}
	return api.Trace{Tasks: tasks}, err
}
