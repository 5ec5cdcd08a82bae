package alert

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/adapter/retryafter"
	"github.com/keepword/keepword/internal/service/settings"
	"github.com/keepword/keepword/internal/text/screen"
)

// EventType is the CloudEvents type of an alert.
const EventType = "io.keepword.alert"

const (
	sendTimeout = 10 * time.Second
	minKeyBytes = 16
)

// A redirect is a failure, so that a signed request goes only where it was meant to.
var client = &http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A webhook is its settings with their secrets revealed.
type webhook struct {
	settings.Webhook
	address string
	key     []byte
}

func newWebhook(s settings.Webhook, dashboard string) (w webhook, err error) {
	w = webhook{Webhook: s}
	w.Dashboard = strings.TrimSuffix(cmp.Or(s.Dashboard, dashboard), "/")
	if w.address, err = s.URL.Reveal(); err == nil {
		err = settings.CheckWebhookURL(w.address)
	}
	if err != nil {
		return w, fmt.Errorf("alerts.%s.url_env %w", s.Name, err)
	}
	secret, err := s.Key.Reveal()
	if err != nil {
		return w, fmt.Errorf("alerts.%s.secret_env %w", s.Name, err)
	}
	w.key = []byte(secret)
	if encoded, standard := strings.CutPrefix(secret, "whsec_"); standard {
		w.key, err = base64.StdEncoding.DecodeString(encoded)
	}
	if err != nil || secret != "" && len(w.key) < minKeyBytes {
		return w, fmt.Errorf("alerts.%s must have a secret of %d bytes or more, as text or as whsec_ and base64", s.Name, minKeyBytes)
	}
	return w, nil
}

// send makes one attempt. Its error completes "the webhook", and has no part of the
// address or of the answer, so anyone may see it.
func (w webhook) send(ctx context.Context, n queuedAlert, now time.Time) error {
	contentType, body, err := w.encode(n)
	if err != nil {
		return errors.New("could not be given this alert")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address, bytes.NewReader(body))
	if err != nil {
		return errors.New("has a bad address")
	}
	request.Header.Set("Content-Type", contentType)
	request.Header.Set("User-Agent", "keepword")
	w.sign(request.Header, n.ID, now, body)
	answer, err := client.Do(request)
	if err != nil {
		return unreachable(err)
	}
	defer answer.Body.Close()
	_, _ = io.CopyN(io.Discard, answer.Body, 64<<10) // So that the connection can be used again.
	if answer.StatusCode/100 == 2 {
		return nil
	}
	if answer.StatusCode == http.StatusGone {
		return errGone
	}
	wait, _ := retryafter.Parse(answer.Header, now)
	return statusError{answer.StatusCode, wait}
}

// errGone says that the webhook has been retired, and wants no more requests.
var errGone = errors.New("answered 410, so it gets nothing more until keepword is restarted")

// A statusError is any other answer but a 2xx.
type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e statusError) Error() string { return fmt.Sprintf("answered %d", e.status) }

// gap is the least time between two alerts.
func (w webhook) gap() time.Duration {
	if w.Format == settings.Slack {
		return time.Second
	}
	return 0
}

// unreachable says why a request failed, in words that do not quote the address.
func unreachable(err error) error {
	switch failure, _ := errors.AsType[net.Error](err); {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("has a host name that was not found")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("has a certificate that is not trusted")
	case failure != nil && failure.Timeout():
		return fmt.Errorf("did not answer in %s", sendTimeout)
	}
	return errors.New("could not be reached")
}

// slackText escapes all that Slack gives a meaning to once mrkdwn is off.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (w webhook) encode(n queuedAlert) (contentType string, body []byte, err error) {
	a := n.Alert
	a.Link = w.Dashboard + a.Link
	if w.Format == settings.Slack {
		text := slackText.Replace(screen.Safe(a.Text) + "\n" + a.Link)
		body, err = json.Marshal(map[string]any{"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}, json.Deterministic(true))
		return "application/json", body, err
	}
	body, err = json.Marshal(map[string]any{
		"specversion": "1.0", "id": n.ID, "source": "keepword/alerts", "type": EventType, "time": n.Time, "format": 1, "data": a,
	}, json.Deterministic(true))
	return "application/cloudevents+json", body, err
}

// sign adds the headers of Standard Webhooks: an HMAC-SHA256 of ID.TIMESTAMP.BODY.
func (w webhook) sign(h http.Header, id string, now time.Time, body []byte) {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	h.Set("Webhook-Id", id)
	h.Set("Webhook-Timestamp", timestamp)
	if len(w.key) > 0 {
		mac := hmac.New(sha256.New, w.key)
		fmt.Fprintf(mac, "%s.%s.%s", id, timestamp, body)
		h.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
}
