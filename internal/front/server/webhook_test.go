package server

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
)

func TestTheHandshakeConsentsOnlyToWhoeverMayPost(t *testing.T) {
	front := (&server{Admission: Admission{Token: "right", Closed: true, Grants: new(access.Registry)}}).handler()
	for token, want := range map[string]string{"right": "sender.example * OPTIONS, POST", "wrong": "  "} {
		r, w := httptest.NewRequest(http.MethodOptions, "/v1/events", nil), httptest.NewRecorder()
		r.Header.Set("Authorization", "Bearer "+token)
		r.Header.Set("WebHook-Request-Origin", "sender.example")
		r.Header.Set("WebHook-Request-Rate", "120")
		front.ServeHTTP(w, r)
		if h := w.Header(); h.Get("WebHook-Allowed-Origin")+" "+h.Get("WebHook-Allowed-Rate")+" "+h.Get("Allow") != want {
			t.Errorf("the %s token gets %d and %v", token, w.Code, h)
		}
	}
}

func TestASenderMayAskForNoBody(t *testing.T) {
	handle := withOptionalBody(func(w http.ResponseWriter, _ *http.Request) error {
		return writeJSON(w, http.StatusAccepted, api.Stored{Stored: 1}, nil)
	})
	for _, c := range []struct {
		query, prefer string
		empty         bool
	}{{"", "", false}, {"", "return=representation", false}, {"", "reply", true}, {"", `wait=5, Return="minimal"; a=b`, true}, {"?return=minimal", "", true}} {
		r, w := httptest.NewRequest(http.MethodPost, "/v1/events"+c.query, nil), httptest.NewRecorder()
		r.Header.Set("Prefer", c.prefer)
		err := handle(w, r)
		if err != nil || w.Code != http.StatusAccepted || (w.Body.Len() == 0) != c.empty || (w.Header().Get("Content-Type") == "") != c.empty {
			t.Errorf("%+v: got %d, %v, %q, %v", c, w.Code, w.Header(), w.Body, err)
		}
	}
}
