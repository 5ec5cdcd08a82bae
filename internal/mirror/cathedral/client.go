// Package cathedral is a client for the Cathedral memory API.
//
// The API has no idempotency keys and no conditional writes. A call that fails
// may have taken effect, and because calls are retried, a call that succeeds
// may have taken effect more than once.
package cathedral

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PublicURL is the address of the hosted service. New never assumes it.
const PublicURL = "https://cathedral-ai.com"

const (
	userAgent      = "keepword-mirror/1"
	requestTimeout = 30 * time.Second
	maxBackOff     = 30 * time.Second
	// The largest answer is a snapshot, which holds whole memories.
	maxAnswerBytes = 64 << 20
)

// A Client speaks for one account. It is safe for concurrent use. Its errors
// hold neither the API key nor any part of an answer's body.
type Client struct {
	base string
	// key is a function so that printing a Client does not print the key.
	key       func() string
	http      *http.Client
	pacer     *pacer
	tries     uint
	firstWait time.Duration
	watch     func() func(error)
}

// An Option changes a default of New.
type Option func(*Client)

// WithRetries sets how often a call is tried in all, and the wait before the
// second try, which then doubles. The default, eight tries from one second,
// outlasts the server's one-minute rate window.
func WithRetries(tries uint, firstWait time.Duration) Option {
	return func(c *Client) { c.tries, c.firstWait = max(tries, 1), firstWait }
}

// WithoutPacing stops the client from keeping under the documented rates.
func WithoutPacing() Option {
	return func(c *Client) { c.pacer = nil }
}

// WithWatcher has watch hear of each try, and the function that it returns how that
// ended, so that an outage can be shown before the tries run out. Both may be called
// concurrently, and must not block.
func WithWatcher(watch func() (ended func(error))) Option {
	return func(c *Client) { c.watch = watch }
}

// New returns a client for the account that apiKey opens. It contacts nobody.
func New(baseURL, apiKey string, opts ...Option) (*Client, error) {
	u, err := url.Parse(baseURL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("cathedral: the URL must start with http:// or https:// and name a host")
	}
	c := &Client{
		base: strings.TrimRight(baseURL, "/"),
		http: &http.Client{
			Timeout: requestTimeout,
			// A redirect would turn a POST into a GET, or take it to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		pacer:     new(pacer),
		tries:     8,
		firstWait: time.Second,
		watch:     func() func(error) { return func(error) {} },
	}
	for _, opt := range opts {
		opt(c)
	}
	return c.ForAccount(apiKey)
}

// ForAccount returns a client for another account on the same server. The two
// share one allowance of requests, since the server counts them by address.
func (c *Client) ForAccount(apiKey string) (*Client, error) {
	if apiKey == "" || strings.ContainsFunc(apiKey, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("cathedral: the API key must be printable ASCII without spaces, and not empty")
	}
	other := *c
	other.key = func() string { return apiKey }
	return &other, nil
}

// A request is one call of the API. A nil body sends none.
type request struct {
	route  route
	method string
	path   string
	body   any
}

// call sends r until it succeeds, fails for good or runs out of tries.
func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	waits := backoff.NewExponentialBackOff()
	waits.InitialInterval, waits.Multiplier, waits.MaxInterval = c.firstWait, 2, maxBackOff
	waits.RandomizationFactor = 0.2
	answer, err := backoff.Retry(ctx, func() (answer T, err error) {
		ended := c.watch()
		err = c.try(ctx, r, &answer)
		ended(err)
		if err != nil && !errors.Is(err, ErrUnavailable) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(waits), backoff.WithMaxTries(c.tries))
	if err != nil {
		path, _, _ := strings.Cut(r.path, "?")
		err = fmt.Errorf("cathedral: %s %s: %w", r.method, path, err)
	}
	return answer, err
}

func (c *Client) try(ctx context.Context, r request, answer any) error {
	req, err := c.prepare(ctx, r)
	if err != nil {
		return err
	}
	if err := c.pacer.wait(ctx, r.route); err != nil {
		return err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return transportError(ctx, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes+1))
	switch {
	case err != nil:
		return transportError(ctx, err)
	case len(body) > maxAnswerBytes:
		return fmt.Errorf("the answer is longer than %d bytes", maxAnswerBytes)
	case resp.StatusCode/100 != 2:
		return statusError(resp.StatusCode, body)
	}
	// Other programs' memories may hold lone surrogates, which must not make a
	// whole page unreadable. The decoder's error is dropped: it quotes the body.
	if json.Unmarshal(body, answer, jsontext.AllowInvalidUTF8(true)) != nil {
		return errors.New("the answer is not the JSON of a Cathedral server; check the URL")
	}
	return nil
}

func (c *Client) prepare(ctx context.Context, r request) (*http.Request, error) {
	var body bytes.Buffer
	if r.body != nil {
		if err := json.MarshalWrite(&body, r.body); err != nil {
			return nil, fmt.Errorf("encode the request: %w", err)
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.key())
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", userAgent)
	return req, nil
}
