package check

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/text/mask"
)

// A URL is posted the question, and answers as a responder on NATS does.
type URL struct {
	Address string
	Token   string // Sent as a bearer token, if there is one.
}

// client follows no redirect, which could take the question and the token elsewhere.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// ask tries again while the server is out of reach or says that it is busy.
func (u URL) ask(ctx context.Context, question []byte) (Answer, error) {
	var last Answer
	for wait := retryPause; ; wait = min(2*wait, 5*time.Second) {
		a, again := u.post(ctx, question)
		a.Output = mask.Text(a.Output, u.Token, u.Address)
		if !again {
			return a, nil
		}
		if ctx.Err() == nil {
			last = Answer{Why: "; it " + a.Why, Output: a.Output}
		}
		if err := pause(ctx, wait); err != nil {
			return last, err
		}
	}
}

func (u URL) post(ctx context.Context, question []byte) (a Answer, again bool) {
	a = Answer{Outcome: events.Unanswered, Why: "could not be reached"} // The error itself would name the address.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, u.Address, bytes.NewReader(question))
	if err != nil {
		return a, false
	}
	request.Header.Set("Content-Type", "application/json")
	if u.Token != "" {
		request.Header.Set("Authorization", "Bearer "+u.Token)
	}
	response, err := client.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return Answer{Outcome: events.Unanswered, Why: "has a certificate that is not trusted"}, false
	}
	if err != nil {
		return a, true
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRead+1))
	switch status := response.StatusCode; {
	case err != nil:
		return a, true
	case status/100 != 2:
		a.Why, a.Output = fmt.Sprintf("answered with the status %d", status), string(body)
		return a, status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
	case len(body) > maxRead:
		a.Why = fmt.Sprintf("answered with over %d KiB", maxRead>>10)
		return a, false
	}
	return readAnswer(body), false
}
