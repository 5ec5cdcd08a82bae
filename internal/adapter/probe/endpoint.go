package probe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
)

const maxTries = 4

// An Endpoint is a model served in the manner of OpenAI's API.
type Endpoint struct {
	// URL is the API's base, such as http://localhost:11434/v1, or the full URL of the route.
	URL   string
	Model string
	// Key is sent as a bearer token, if set.
	Key string
}

// A request is never redirected, as that would hand its text to another host.
var client = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post sends request to route and reads up to limit bytes of JSON into reply.
// It tries again after 429 and 5xx, for as long as ctx and maxTries allow.
func (e Endpoint) post(ctx context.Context, route string, request, reply any, limit int64) error {
	target, err := url.Parse(e.URL)
	if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return fmt.Errorf("the endpoint is %w: its URL must start with http:// or https://", ErrUnreachable)
	}
	target.Path = strings.TrimSuffix(strings.TrimRight(target.Path, "/"), route) + route
	body, err := json.Marshal(request)
	if err != nil {
		return errors.New("the request is not valid UTF-8")
	}
	data, err := backoff.Retry(ctx, func() ([]byte, error) {
		return e.try(ctx, target.String(), body, limit)
	}, backoff.WithMaxTries(maxTries))
	if err == nil && json.Unmarshal(data, reply) != nil {
		err = errors.New("the reply is not the JSON of an OpenAI-compatible API")
	}
	if err != nil {
		// The rest of the URL may hold a key.
		return fmt.Errorf("post to %s%s: %w", target.Host, target.Path, err)
	}
	return nil
}

func (e Endpoint) try(ctx context.Context, target string, body []byte, limit int64) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, connectionError(ctx, err)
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
	if resp.StatusCode != http.StatusOK {
		return nil, statusError(resp)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if int64(len(data)) > limit {
		return nil, backoff.Permanent(fmt.Errorf("the reply is over %d bytes", limit))
	}
	return data, err
}

func connectionError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return backoff.Permanent(ctx.Err())
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return backoff.Permanent(fmt.Errorf("%w: %w", ErrUnreachable, err))
}

// statusError leaves out the body, as servers echo requests and keys in it.
func statusError(resp *http.Response) error {
	err := fmt.Errorf("%w: HTTP %d %s", ErrUnreachable, resp.StatusCode, http.StatusText(resp.StatusCode))
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode < http.StatusInternalServerError {
		return backoff.Permanent(fmt.Errorf("%w; check the URL, model and key", err))
	}
	if seconds, invalid := strconv.Atoi(resp.Header.Get("Retry-After")); invalid == nil && seconds >= 0 {
		return fmt.Errorf("%w; %w", err, backoff.RetryAfter(seconds))
	}
	return err
}
