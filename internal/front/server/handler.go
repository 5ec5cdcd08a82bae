package server

import (
	"context"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/text/screen"
)

// A handler answers a request, or returns why it could not, having written nothing.
type handler = func(http.ResponseWriter, *http.Request) error

// maxRequestBytes bounds a request's JSON, unless its route says otherwise.
const maxRequestBytes = 1 << 20

// answers makes a handler of a function whose result is the answer.
func answers[Answer any](get func(*http.Request) (Answer, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		answer, err := get(r)
		return writeJSON(w, http.StatusOK, answer, err)
	}
}

// gives is answers for a function that needs nothing of the request.
func gives[Answer any](get func(context.Context) (Answer, error)) handler {
	return answers(func(r *http.Request) (Answer, error) { return get(r.Context()) })
}

// takes is answers for a function that also wants the body, of at most limit bytes.
func takes[Request, Answer any](limit int64, do func(*http.Request, Request) (Answer, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var request Request
		if err := readJSON(w, r, &request, limit); err != nil {
			return err
		}
		answer, err := do(r, request)
		return writeJSON(w, http.StatusOK, answer, err)
	}
}

// paged is answers for a list.
func paged[V any](form filterForm, list listing.Fetch[V]) handler {
	return answers(func(r *http.Request) (listing.Page[V], error) {
		f, err := form.parse(r.URL.Query())
		if err != nil {
			return listing.Page[V]{}, err
		}
		return list(r.Context(), f)
	})
}

// checkPath refuses a part of the path that must be a name, and is not.
func checkPath(r *http.Request) error {
	for _, part := range []string{"agent", "channel", "id", "stream"} {
		if name := r.PathValue(part); name != "" && events.CheckName(name) != nil {
			return badField(part, "%v", events.CheckName(name))
		}
	}
	return nil
}

// writeJSON answers with v, unless the call that gave it failed.
func writeJSON(w http.ResponseWriter, status int, v any, err error) error {
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = screen.JSON(w, v)
	}
	return err
}

// readJSON reads a request of at most limit bytes, whose every key must be known.
func readJSON(w http.ResponseWriter, r *http.Request, v any, limit int64) error {
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, limit), v, json.RejectUnknownMembers(true))
	if err == nil || errors.As(err, new(*http.MaxBytesError)) {
		return err
	}
	// The parser's own words may quote the body, which may be a holdout.
	if bad, ok := errors.AsType[*json.SemanticError](err); ok && bad.JSONPointer != "" {
		if errors.Is(err, json.ErrUnknownName) {
			return badField(string(bad.JSONPointer[1:]), "is not a key of this request")
		}
		return badField(string(bad.JSONPointer[1:]), "has the wrong type or form")
	}
	return api.NewProblem(http.StatusBadRequest, "the body must be a JSON object")
}
