package api

import (
	"net/http"
)

func (s *server) ledgerRoutes() []route {
	return []route{
		{"GET /v1/ledgers", anyone, paged(noFilter, s.Heads)},
		{"GET /v1/ledgers/{agent}/export", anyone, s.exportLedger},
	}
}

func (s *server) exportLedger(w http.ResponseWriter, r *http.Request) error {
	agent, err := pathName(r, "agent")
	if err != nil {
		return err
	}
	full := r.URL.Query().Get("full") == "true"
	if full && !s.isOperator(r) {
		return errNotOperator
	}
	l, err := s.Ledger(r.Context(), agent)
	if err != nil {
		return err
	}
	if len(l.Records) == 0 {
		return problem(http.StatusNotFound, "%s has no ledger", agent)
	}
	export := l.ExportPublic
	if full {
		export = l.ExportFull
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(export()) // If the client has gone, there is nobody to tell.
	return nil
}
