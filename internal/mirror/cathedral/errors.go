package cathedral

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
)

var (
	// ErrUnavailable means that every try met a network error, a 5xx or the
	// rate limit. Try again later.
	ErrUnavailable = errors.New("the server is unavailable")
	// ErrUnauthorized is a 401. Nothing will work until the key is changed.
	ErrUnauthorized = errors.New("the API key was refused; check CATHEDRAL_API_KEY")
	// ErrQuota means that the account has no room for more memories. Reading,
	// updating and deleting still work.
	ErrQuota = errors.New("the account is full; delete other memories or raise its tier")
	// ErrNotFound means that the memory or snapshot does not exist.
	ErrNotFound = errors.New("not found")
	// ErrNoSnapshots means that the server is too old to have snapshots or
	// drift. Carry on without them.
	ErrNoSnapshots = errors.New("this server has no snapshots")
)

// statusError never quotes the body, since a 422 echoes what was sent.
func statusError(status int, body []byte) error {
	switch {
	case status == http.StatusUnauthorized:
		return ErrUnauthorized
	case status == http.StatusNotFound:
		return ErrNotFound
	case status == http.StatusTooManyRequests && hasDetail(body):
		return ErrQuota
	case status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return fmt.Errorf("%w: status %d", ErrUnavailable, status)
	}
	return fmt.Errorf("refused with status %d", status)
}

// hasDetail tells the quota's 429 from the rate limiter's, which has "error"
// in place of "detail".
func hasDetail(body []byte) bool {
	var answer struct {
		Detail string `json:"detail"`
	}
	return json.Unmarshal(body, &answer) == nil && answer.Detail != ""
}

func transportError(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
