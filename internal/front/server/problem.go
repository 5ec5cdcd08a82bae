package server

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/text/screen"
)

func badField(field, format string, args ...any) *api.Problem {
	p := api.NewProblem(http.StatusBadRequest, "%s: %s", field, fmt.Sprintf(format, args...))
	p.Field = field
	return p
}

func writeProblem(w http.ResponseWriter, err error) {
	p := problemOf(err)
	writeProblemHeader(w, p.Status, "application/problem+json", err)
	_ = screen.JSON(w, p) // If the client has gone, there is nobody to tell.
}

// problemOf returns what to answer err with. Unless it says otherwise, the fault
// is ours and the request may be tried again.
func problemOf(err error) *api.Problem {
	p := api.NewProblem(http.StatusServiceUnavailable, "%v", err)
	if status, ok := errors.AsType[*bus.StatusError](err); ok {
		p = api.NewProblem(status.Status, "%s", status.Detail)
	} else if errors.Is(err, bus.ErrFull) {
		p = api.NewProblem(http.StatusInsufficientStorage, "%v", err)
	} else if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		p = api.NewProblem(http.StatusRequestEntityTooLarge, "the body is larger than the limit of %d KiB", tooLarge.Limit>>10)
	} else {
		errors.As(err, &p)
	}
	return p
}

func writeProblemHeader(w http.ResponseWriter, status int, contentType string, err error) {
	switch status {
	case http.StatusUnauthorized:
		w.Header().Add("WWW-Authenticate", "Bearer")
		w.Header().Add("WWW-Authenticate", `Basic realm="keepword"`) // For a browser; the token is the password.
	case http.StatusServiceUnavailable, http.StatusTooManyRequests:
		later, _ := errors.AsType[retryLater](err)
		w.Header().Set("Retry-After", strconv.Itoa(int(later.after/time.Second)+1))
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
}

// unrouted turns the router's plain 404 and 405 into problem documents.
type unrouted struct {
	http.ResponseWriter
	r *http.Request
}

func (u unrouted) WriteHeader(status int) {
	writeProblem(u.ResponseWriter, api.NewProblem(status, "there is no route %s %.200s", u.r.Method, u.r.URL.EscapedPath()))
}

func (unrouted) Write(p []byte) (int, error) { return len(p), nil }
