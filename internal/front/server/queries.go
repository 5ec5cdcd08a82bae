package server

import (
	"context"
	"net/http"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
)

// paged makes the route of a list.
func paged[V any](form filterForm, list func(context.Context, listing.Filter) (listing.Page[V], error)) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		f, err := form.parse(r.URL.Query())
		if err != nil {
			return err
		}
		page, err := list(r.Context(), f)
		return writeJSON(w, http.StatusOK, page, err)
	}
}

// pathName returns a part of the path that must be a name.
func pathName(r *http.Request, part string) (string, error) {
	name := r.PathValue(part)
	if err := events.CheckName(name); err != nil {
		return "", badField(part, "%v", err)
	}
	return name, nil
}

func (s *server) totals(w http.ResponseWriter, r *http.Request) error {
	totals, err := s.Totals(r.Context())
	return writeJSON(w, http.StatusOK, totals, err)
}

func (s *server) explain(w http.ResponseWriter, r *http.Request, agent string) error {
	explanation, err := s.Explain(r.Context(), agent)
	if who := s.principal(r); who.Role == events.RoleAgent || who.Role == events.RoleRelay {
		explanation.Movers = slices.DeleteFunc(explanation.Movers, func(m trust.Mover) bool { return !who.Allows(m.Channel) })
	}
	return writeJSON(w, http.StatusOK, explanation, err)
}

func (s *server) trace(w http.ResponseWriter, r *http.Request) (err error) {
	var ref events.Ref
	if ref.Channel, err = pathName(r, "channel"); err != nil {
		return err
	}
	if ref.CorrelationID, err = pathName(r, "id"); err != nil {
		return err
	}
	tasks, err := s.Trace(r.Context(), ref)
	if err == nil && len(tasks) == 0 {
		return api.NewProblem(http.StatusNotFound, "nothing was asked under %q in the channel %q", ref.CorrelationID, ref.Channel)
	}
	return writeJSON(w, http.StatusOK, api.Trace{Tasks: tasks}, err)
}
