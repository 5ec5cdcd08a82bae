package spans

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
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/keepword/keepword/internal/adapter/retryafter"
)

const (
	maxTries       = 6
	retryTime      = 5 * time.Minute
	maxAnswerBytes = 64 << 10
)

// A redirect is followed only if it keeps the spans, and the headers' secrets go to no other server.
var client = &http.Client{Timeout: time.Minute, CheckRedirect: func(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.Method != http.MethodPost || next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(via) > 3 {
		return http.ErrUseLastResponse
	}
	return nil
}}

// A Collector takes spans over OTLP/HTTP.
type Collector struct {
	url    string
	header http.Header
}

// NewCollector returns the collector at a base URL. The headers are in the form
// of OTEL_EXPORTER_OTLP_HEADERS: name=value, apart by commas and percent-encoded.
// Its errors quote neither, since both may hold a key.
func NewCollector(endpoint, headers string) (Collector, error) {
	base, err := url.Parse(endpoint)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return Collector{}, errors.New("the endpoint must be a URL such as http://127.0.0.1:4318")
	}
	c := Collector{base.JoinPath("v1", "traces").String(), http.Header{}}
	for pair := range strings.SplitSeq(headers, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		name, encoded, found := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		value, err := url.PathUnescape(strings.TrimSpace(encoded))
		if !found || err != nil || name == "" || strings.ContainsAny(name, " :") || strings.ContainsAny(name+value, "\r\n") {
			return Collector{}, errors.New("OTEL_EXPORTER_OTLP_HEADERS must be name=value, apart by commas, with each value percent-encoded")
		}
		c.header.Add(name, value)
	}
	c.header.Set("Content-Type", "application/json")
	return c, nil
}

// An Acceptance is what a collector said of a request that it took.
type Acceptance struct {
	Rejected int    // How many of the spans it dropped. Sending them again would not help.
	Warning  string // Why, or anything else that the operator should know.
}

// Send posts spans. It tries again where OTLP allows that: after a failed
// connection, 429, 502, 503 and 504, and no sooner than Retry-After says.
func (c Collector) Send(ctx context.Context, spans []Span) (Acceptance, error) {
	body, err := json.Marshal(NewRequest(spans))
	if err != nil {
		return Acceptance{}, err
	}
	return backoff.Retry(ctx, func() (Acceptance, error) { return c.try(ctx, body) }, backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(retryTime))
}

func (c Collector) try(ctx context.Context, body []byte) (Acceptance, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return Acceptance{}, backoff.Permanent(err)
	}
	request.Header = c.header.Clone()
	response, err := client.Do(request)
	if err != nil {
		return Acceptance{}, fmt.Errorf("reach the collector: %w", errors.Unwrap(err)) // That leaves out the URL.
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return Acceptance{}, fmt.Errorf("read the collector's answer: %w", err)
	}
	if response.StatusCode/100 == 2 {
		return acceptanceIn(answer), nil
	}
	err = fmt.Errorf("the collector answered %s", response.Status)
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return Acceptance{}, retryafter.Wrap(err, response.Header)
	}
	return Acceptance{}, backoff.Permanent(err)
}

func acceptanceIn(answer []byte) Acceptance {
	var r struct {
		Partial struct {
			Rejected jsonv1.Number `json:"rejectedSpans,case:ignore"` // A 64-bit number may come as a string.
			Message  string        `json:"errorMessage,case:ignore"`
		} `json:"partialSuccess,case:ignore"`
	}
	if len(bytes.TrimSpace(answer)) > 0 && json.Unmarshal(answer, &r) != nil {
		return Acceptance{Warning: "its answer is not OTLP's JSON, so it may not have kept the spans"}
	}
	rejected, _ := r.Partial.Rejected.Int64() // It is 0 if it is absent.
	return Acceptance{int(max(rejected, 0)), r.Partial.Message}
}
