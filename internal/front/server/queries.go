package server

import (
	"net/http"
	"net/url"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/trust"
)

func (s *server) explain(r *http.Request) (trust.Explanation, error) {
	values := r.URL.Query()
	q := trust.Question{Agent: r.PathValue("agent"), Version: values.Get("agentversion"), Against: values.Get("against")}
	// Released programs may send other parameters, which have always been ignored.
	window, err := artefactFilter.parse(url.Values{"since": values["since"], "until": values["until"]})
	if err != nil {
		return trust.Explanation{}, err
	}
	q.Since, q.Until = window.Since, window.Until
	explanation, err := s.Explain(r.Context(), q)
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
