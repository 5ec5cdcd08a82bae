package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"
)

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks err as one that trying again cannot mend. A service that
// meets it stops.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err was marked by [Permanent].
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

// Retry calls try until it succeeds, fails permanently or ctx is done, which
// is no error. It logs each failure as a reason to wait.
func Retry(ctx context.Context, log zerolog.Logger, what string, try func() error) error {
	pause := &backoff.ExponentialBackOff{
		InitialInterval: 20 * time.Millisecond, MaxInterval: 2 * time.Second, Multiplier: 2, RandomizationFactor: 0.5,
	}
	for {
		began := time.Now()
		err := try()
		if err == nil || IsPermanent(err) {
			return err
		}
		if time.Since(began) > 10*time.Second {
			pause.Reset() // It had been working, so this is a new fault.
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause.NextBackOff()):
			log.Warn().Err(err).Msg(what)
		}
	}
}

// A StatusError is the error of a request that was understood and not answered.
// Status is the HTTP status that says why.
type StatusError struct {
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (e *StatusError) Error() string { return e.Detail }

// Errorf returns a [*StatusError].
func Errorf(status int, format string, args ...any) error {
	return &StatusError{status, fmt.Sprintf(format, args...)}
}

// HasStatus reports whether err is a [*StatusError] with that status.
func HasStatus(err error, status int) bool {
	e, ok := errors.AsType[*StatusError](err)
	return ok && e.Status == status
}
