package spans_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/keepword/keepword/internal/adapter/spans"
)

func send(t *testing.T, headers string, handler http.HandlerFunc) (spans.Acceptance, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	c, err := spans.NewCollector(server.URL+"/otlp/", headers)
	if err != nil {
		return spans.Acceptance{}, err
	}
	return c.Send(t.Context(), make([]spans.Span, 3))
}

func TestAPartialSuccessIsRead(t *testing.T) {
	for answer, want := range map[string]spans.Acceptance{
		``:                       {},
		`{"partialSuccess": {}}`: {},
		`{"partialSuccess": {"rejectedSpans": "2", "errorMessage": "too old"}}`: {Rejected: 2, Warning: "too old"},
		`{"partial_success": {"rejected_spans": 1}}`:                            {Rejected: 1},
		`{"partialSuccess": {"errorMessage": "near the quota"}}`:                {Warning: "near the quota"},
		`<html>Sign in</html>`: {Warning: "its answer is not OTLP's JSON, so it may not have kept the spans"},
	} {
		if got, err := send(t, "", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, answer) }); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", answer, got, err)
		}
	}
}

func TestOnlyWhatOTLPAllowsIsTriedAgain(t *testing.T) {
	for _, c := range []struct {
		status     int
		retryAfter string
		again      bool
	}{{429, "0", true}, {502, "0", true}, {503, "0", true}, {504, "0", true}, {429, "3600", false}, {400, "0", false}, {500, "0", false}, {302, "", false}} {
		var calls atomic.Int32
		_, err := send(t, "", func(w http.ResponseWriter, _ *http.Request) {
			if calls.Add(1) == 1 {
				w.Header().Set("Retry-After", c.retryAfter)
				w.Header().Set("Location", "/sign-in")
				w.WriteHeader(c.status)
			}
		})
		if (err == nil) != c.again || (calls.Load() == 2) != c.again {
			t.Errorf("%+v: %v after %d calls", c, err, calls.Load())
		}
	}
}

func TestHeaders(t *testing.T) {
	_, err := send(t, "authorization=Basic%20a+b==, x-team = shop ,", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/otlp/v1/traces" || r.Header.Get("Authorization") != "Basic a+b==" || r.Header.Get("X-Team") != "shop" {
			t.Errorf("got %s with %v", r.URL, r.Header)
		}
	})
	if err != nil {
		t.Error(err)
	}
	for _, bad := range []string{"hush", "=hush", "key=hush%", "key=hush%0a", "key: hush=="} {
		if _, err := spans.NewCollector("http://127.0.0.1", bad); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", bad, err)
		}
	}
}
