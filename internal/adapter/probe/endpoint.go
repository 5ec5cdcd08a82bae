package probe

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/adapter/retryafter"
)

const (
	maxTries     = 5
	defaultPause = 500 * time.Millisecond
	// retryTime is how long after the first try another may begin.
	retryTime = 3 * time.Minute
)

var (
	errNotOpenAI = errors.New("the reply is not the JSON of an OpenAI-compatible API")
	// errBadInput marks an answer that may be owed to the texts sent, such as one that is too long.
	errBadInput = errors.New("the input was refused")
	// tooLong finds that complaint in a 500, which is how llama.cpp and Ollama may give it.
	tooLong = regexp.MustCompile(`(?i)too (large|long)|context length`)
)

// An Endpoint is a model served in the manner of OpenAI's API.
type Endpoint struct {
	// URL is the API's base, such as http://localhost:11434/v1, or the full URL of the route.
	URL   string
	Model string
	// Key is sent as a bearer token, if set.
	Key string
	// Pause is the wait before the second try, and doubles; 0 means half a second.
	Pause time.Duration

	timeout time.Duration // For each try, if set.
}

// A request is never redirected, as that would hand its text to another host.
var client = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post sends request to route, and returns what read makes of up to limit bytes
// of the reply. It tries again after a failure that may pass, those of read
// included, for as long as ctx, maxTries and retryTime allow.
func post[Request, Reply any](ctx context.Context, e Endpoint, route string, request Request, limit int64, read func([]byte) (Reply, error)) (reply Reply, _ error) {
	target, err := url.Parse(e.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return reply, fmt.Errorf("the endpoint is %w: its URL must start with http:// or https://", ErrUnreachable)
	}
	target.Path = strings.TrimSuffix(strings.TrimRight(target.Path, "/"), route) + route
	body, err := json.Marshal(request)
	if err != nil {
		return reply, errors.New("the request is not valid UTF-8")
	}
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = cmp.Or(e.Pause, defaultPause), 2
	var earlier error
	reply, err = backoff.Retry(ctx, func() (none Reply, _ error) {
		data, err := e.try(ctx, target.String(), body, limit)
		if err != nil {
			return none, err
		}
		return read(data)
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(retryTime),
		backoff.WithNotify(func(err error, _ time.Duration) { earlier = err }))
	if err != nil && earlier != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = earlier // That is what used up the time, and not a slow model.
	}
	if err != nil {
		// The rest of the URL may hold a key.
		return reply, fmt.Errorf("post to %s%s: %w", target.Host, target.Path, err)
	}
	return reply, nil
}

func (e Endpoint) try(ctx context.Context, target string, body []byte, limit int64) ([]byte, error) {
	if e.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.timeout)
		defer cancel()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, backoff.Permanent(connectionError(ctx, err))
	}
	req.Header.Set("Content-Type", "application/json")
	if e.Key != "" {
		req.Header.Set("Authorization", "Bearer "+e.Key)
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, connectionError(ctx, err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	switch {
	case resp.StatusCode != http.StatusOK:
		return nil, statusError(resp, data)
	case err != nil:
		return nil, connectionError(ctx, err)
	case int64(len(data)) > limit:
		return nil, backoff.Permanent(fmt.Errorf("the reply is over %d bytes", limit))
	}
	return data, nil
}

// connectionError is final if nothing listens at the address. A connection that broke is tried again.
func connectionError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return backoff.Permanent(err)
	}
	return err
}

// statusError leaves out the body, as servers echo requests and keys in it.
func statusError(resp *http.Response, body []byte) error {
	status := resp.StatusCode
	err := fmt.Errorf("%w: HTTP %d %s", ErrUnreachable, status, http.StatusText(status))
	switch {
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity,
		status == http.StatusInternalServerError && tooLong.Match(body):
		return backoff.Permanent(fmt.Errorf("%w: %w; check the URL, model and key", err, errBadInput))
	case status == http.StatusPaymentRequired, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests,
		status >= http.StatusInternalServerError:
		return retryafter.Wrap(err, resp.Header)
	}
	return backoff.Permanent(fmt.Errorf("%w; check the URL, model and key", err))
}
