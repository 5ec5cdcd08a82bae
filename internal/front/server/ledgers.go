package server

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/text/textfile"
)

var entryFilter = filterForm{names: []string{"order", "full"}}

// wantsFull reports whether r asks for withheld entries, and fails unless it may have them.
func (s *server) wantsFull(r *http.Request) (bool, error) {
	if !r.URL.Query().Has("full") {
		return false, nil
	}
	full, err := strconv.ParseBool(r.URL.Query().Get("full"))
	switch {
	case err != nil:
		return false, badField("full", "must be true or false")
	case full && !s.isOperator(r):
		return false, errNotOperator
	}
	return full, nil
}

func noLedger(agent string) error {
	return api.NewProblem(http.StatusNotFound, "%s has no ledger", agent)
}

func (s *server) listEntries(r *http.Request) (answer listing.Page[ledger.Row], err error) {
	agent := r.PathValue("agent")
	var view ledger.View
	if view.Full, err = s.wantsFull(r); err != nil {
		return answer, err
	}
	if view.Filter, err = entryFilter.parse(r.URL.Query()); err != nil {
		return answer, err
	}
	view.Agent = agent
	page, err := views.Rows.Ask(r.Context(), s.Reader, view)
	if err == nil && len(page.Rows) == 0 && view.After == "" {
		return answer, noLedger(agent)
	}
	return page, err
}

func (s *server) logEntry(r *http.Request, entry events.Refusal) (ledger.Head, error) {
	return s.enter(r, r.PathValue("agent"), entry)
}

// enter sends a REFUSAL in the agent's name for each entry, and returns the
// ledger's head once they can be read. If one is invalid, none is sent.
func (s *server) enter(r *http.Request, agent string, entries ...events.Refusal) (ledger.Head, error) {
	msgs, cost := make([]*nats.Msg, len(entries)), bill{}
	for i, entry := range entries {
		m := events.Message{ID: rand.Text(), Word: events.WordRefusal, Sender: agent, Refusal: &entry, Via: s.principal(r).via()}
		text, err := m.Encode()
		if why, ok := errors.AsType[*events.InvalidError](err); ok {
			err = badField(why.Field[strings.LastIndex(why.Field, ".")+1:], "%s", why.Reason)
		}
		if err != nil {
			return ledger.Head{}, err
		}
		msgs[i] = &nats.Msg{Subject: m.Subject(s.Bus.Prefix), Data: text}
		s.addTo(cost, s.principal(r), m, len(text))
	}
	if err := s.pay(cost); err != nil {
		return ledger.Head{}, err
	}
	if err := s.Bus.PublishAll(r.Context(), msgs); err != nil {
		return ledger.Head{}, err
	}
	return views.Head.Ask(r.Context(), s.Reader, agent)
}

func (s *server) exportLedger(w http.ResponseWriter, r *http.Request) error {
	agent := r.PathValue("agent")
	full, err := s.wantsFull(r)
	if err != nil {
		return err
	}
	l, err := s.Ledger(r.Context(), agent)
	if err != nil {
		return err
	}
	if len(l.Records) == 0 {
		return noLedger(agent)
	}
	export := l.ExportPublic
	if full {
		export = l.ExportFull
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(export()) // If the client has gone, there is nobody to tell.
	return nil
}

// importLedger answers 422 for a chain that does not verify and 409 for a fork.
// Either may name a holdout's id, so the route must stay the operator's.
func (s *server) importLedger(r *http.Request) (answer api.Imported, _ error) {
	if err := s.Bus.CheckRoom(3 * uint64(max(r.ContentLength, 0))); err != nil { // It is kept in two streams and a store.
		return answer, err
	}
	export, err := refusal.ReadExport(r.Body)
	if errors.Is(err, textfile.ErrTooLarge) {
		return answer, api.NewProblem(http.StatusRequestEntityTooLarge, "%v", err)
	}
	if err != nil {
		return answer, api.NewProblem(http.StatusBadRequest, "%v", err)
	}
	if err := events.CheckName(export.Agent); err != nil {
		return answer, badField("agent_id", "%v", err)
	}
	l, err := export.Ledger()
	if errors.As(err, new(*refusal.ChainError)) {
		return answer, api.NewProblem(http.StatusUnprocessableEntity, "%v", err)
	}
	if err != nil {
		return answer, api.NewProblem(http.StatusBadRequest, "%v", err)
	}
	imported, err := s.Import(r.Context(), l)
	warnings := importWarnings(l)
	if imported.Exposed > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of the file's holdouts were already in the ledger as public entries, and stay public", imported.Exposed))
	}
	return api.Imported{Imported: imported, Warnings: warnings}, err
}

func importWarnings(l refusal.Ledger) []string {
	first := slices.IndexFunc(l.Records, refusal.Record.Guessable)
	if first < 0 {
		return nil
	}
	return []string{fmt.Sprintf("Some withheld entries, the first of them entry %d, have an id that is not random. "+
		"Whoever guesses one's text, id and exact time can confirm the guess from the public export.", first+1)}
}
