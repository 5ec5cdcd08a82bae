package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/events"
)

// A Client calls a running keepword. An answer that is not a success is
// returned as a [*Problem].
type Client struct {
	URL   string
	Token string // Optional.
	// Waiting, if set, makes the client try again while a service is catching
	// up, and hears why each time.
	Waiting func(why string)

	accept string // The media type to ask for, if any.
}

// Path joins the parts of a route, each after the first spelt so that it stays
// one part whatever it holds.
func Path(route string, names ...string) string {
	for _, name := range names {
		route += "/" + events.EscapeName(name)
	}
	return route
}

// Stream makes a request and returns the body of its answer, to be closed.
func (c Client) Stream(ctx context.Context, method, path, contentType string, body io.Reader) (io.ReadCloser, error) {
	for {
		answer, err := c.send(ctx, method, path, contentType, body)
		p, ok := errors.AsType[*Problem](err)
		if !ok || p.Status != http.StatusGatewayTimeout || method != http.MethodGet || c.Waiting == nil {
			return answer, err
		}
		c.Waiting(p.Detail)
	}
}

func (c Client) send(ctx context.Context, method, path, contentType string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, body)
	if err != nil || request.URL.Host == "" {
		return nil, fmt.Errorf("the URL %q must look like http://%s", c.URL, DefaultAddr)
	}
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if c.accept != "" {
		request.Header.Set("Accept", c.accept)
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := http.DefaultClient.Do(request)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("nothing answers at %s; start `keepword up`, or give --url: %w", c.URL, syscall.ECONNREFUSED)
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	p := new(Problem)
	if json.UnmarshalRead(io.LimitReader(response.Body, MaxBatchBytes), p) != nil || p.Detail == "" {
		p = NewProblem(response.StatusCode, "%s answered %s to %s %s; is it keepword?", c.URL, response.Status, method, request.URL.Path)
	}
	return nil, p
}

// Call sends request as JSON, unless it is nil, and reads the answer as a T.
func Call[T any](ctx context.Context, c Client, method, path string, request any) (answer T, err error) {
	var sent []byte
	if request != nil {
		if sent, err = json.Marshal(request); err != nil {
			return answer, err
		}
	}
	return Send[T](ctx, c, method, path, "application/json", bytes.NewReader(sent))
}

// Send sends a body of any type, and reads the answer as a T.
func Send[T any](ctx context.Context, c Client, method, path, contentType string, body io.Reader) (answer T, _ error) {
	text, err := c.Stream(ctx, method, path, contentType, body)
	if err != nil {
		return answer, err
	}
	defer text.Close()
	if err := json.UnmarshalRead(text, &answer); err != nil {
		return answer, fmt.Errorf("read the answer: %w", err)
	}
	return answer, nil
}

// Get reads a route's answer as a T.
func Get[T any](ctx context.Context, c Client, path string, parameters url.Values) (T, error) {
	if len(parameters) > 0 {
		path += "?" + parameters.Encode()
	}
	return Call[T](ctx, c, http.MethodGet, path, nil)
}

// Publish sends events as one batch, and returns once they are stored.
func (c Client) Publish(ctx context.Context, texts ...[]byte) error {
	contentType, body := "application/cloudevents+json", bytes.Join(texts, []byte(",\n"))
	if len(texts) != 1 {
		contentType, body = "application/cloudevents-batch+json", fmt.Appendf(nil, "[\n%s\n]", body)
	}
	_, err := Send[Stored](ctx, c, http.MethodPost, "/v1/events", contentType, bytes.NewReader(body))
	return err
}
