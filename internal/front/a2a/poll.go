package a2a

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"net/url"
	"time"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/front/recorder"
)

// A task goes on when its client leaves, or waits for a push notification. So the
// proxy asks after any that it hears nothing of, or a finished one would look stalled.
const (
	minPollDelay = time.Second
	maxPollDelay = 30 * time.Second
	fetchTimeout = 10 * time.Second
	// refusedTimeout is how long an agent may refuse to tell before its task is given up.
	// A client that can still ask has that long to do so.
	refusedTimeout = 2 * time.Minute
	// idleTimeout is how long a task is followed while nothing changes, or its agent is down.
	idleTimeout = 24 * time.Hour
)

// A poller asks for a task as a client did: in its version, at its address, and with its headers.
type poller struct {
	method, tenant, address string
	header                  http.Header
}

func newPoller(c call, target *url.URL, header http.Header) poller {
	p := poller{method: "GetTask", tenant: c.Params.Tenant, address: target.String(), header: header.Clone()}
	if c.isLegacy() {
		p.method = "tasks/get"
	}
	p.header.Set("Accept", "application/json")
	for _, name := range []string{"Accept-Encoding", "Connection", "Expect", "Idempotency-Key", "Last-Event-Id", "Proxy-Authorization"} {
		p.header.Del(name)
	}
	return p
}

func (p poller) get(ctx context.Context, id sdk.TaskID) answer {
	request, _ := json.Marshal(struct { // Any text can be encoded so.
		Version string             `json:"jsonrpc"`
		ID      string             `json:"id"`
		Method  string             `json:"method"`
		Params  sdk.GetTaskRequest `json:"params"`
	}{"2.0", "keepword-" + rand.Text(), p.method, sdk.GetTaskRequest{Tenant: p.tenant, ID: id}}, lenient)
	status, body, err := fetch(ctx, http.MethodPost, p.address, p.header, bytes.NewReader(request))
	if err != nil {
		return answer{unavailable: true}
	}
	return call{Method: p.method, kind: getTask}.readAnswer(status, body)
}

// fetch makes a request of the proxy's own. It follows no redirect, which could take
// a client's credentials elsewhere.
func fetch(ctx context.Context, method, address string, header http.Header, body io.Reader) (status int, _ []byte, _ error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return 0, nil, err
	}
	request.Header = header
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes))
	return response.StatusCode, text, err
}

// pollDelay grows with the time for which nothing has changed.
func (t *task) pollDelay() time.Duration {
	return min(max(time.Since(t.changed)/2, minPollDelay), maxPollDelay)
}

func (t *tracker) poll(task *task) {
	t.mu.Lock()
	skip, p, heard, sends := task.ended || task.streams > 0, task.poller, task.heard, task.sends
	t.mu.Unlock()
	if skip { // The end of a stream sets the timer again.
		return
	}
	a := p.get(t.polling, task.id)

	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case task.ended || !task.heard.Equal(heard): // A client has heard something newer.
	case a.event != nil:
		if isWaiting(task.status.state) && !task.Asking() && sends+task.sends == 0 {
			task.status = statusKey{} // If it still waits, the answer did not take, and it asks again.
		}
		task.apply(a.event)
	case !a.unavailable && time.Since(heard) > refusedTimeout:
		task.end(recorder.Abandoned(recorder.Text{Note: "the proxy could not learn the outcome; " + a.ending.Note, Said: a.ending.Said}))
	}
	if time.Since(task.changed) > idleTimeout {
		task.end(recorder.Abandoned(recorder.Text{Note: "there has been no news for a day, so the proxy no longer follows it"}))
	}
	t.settle(task)
}

func isWaiting(s sdk.TaskState) bool {
	return s == sdk.TaskStateInputRequired || s == sdk.TaskStateAuthRequired
}
