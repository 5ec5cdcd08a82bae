// Package retryafter reads how long an HTTP server asks its client to wait.
package retryafter

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// longest bounds the wait that one answer can ask for.
const longest = 24 * time.Hour

// Parse returns the wait in an answer's Retry-After, which RFC 9110 gives as
// seconds or as a date. A date is read by the server's clock if the answer has
// a Date, and otherwise as of now.
func Parse(h http.Header, now time.Time) (wait time.Duration, ok bool) {
	text := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longest), true
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0, false
	}
	if sent, err := http.ParseTime(h.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), longest), true
}

// Wrap returns err, made so that [backoff.Retry] waits as the answer asks.
func Wrap(err error, h http.Header) error {
	wait, ok := Parse(h, time.Now())
	if !ok {
		return err
	}
	return fmt.Errorf("%w; %w", err, &backoff.RetryAfterError{Duration: wait})
}
