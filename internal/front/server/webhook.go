package server

import (
	"net/http"
	"strings"
)

// allowDelivery answers the handshake of the CloudEvents webhook specification.
// It consents in the answer itself, and never calls the sender's callback.
func allowDelivery(w http.ResponseWriter, r *http.Request) error {
	w.Header().Set("Allow", "OPTIONS, POST")
	if origin := r.Header.Get("WebHook-Request-Origin"); origin != "" {
		w.Header().Set("WebHook-Allowed-Origin", origin)
		w.Header().Set("WebHook-Allowed-Rate", "*")
	}
	return nil
}

// withOptionalBody leaves the body out of a success if the sender wants none.
// A problem keeps its body.
func withOptionalBody(handle handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if wantsNoBody(r) {
			w = bodiless{w}
		}
		return handle(w, r)
	}
}

// wantsNoBody also holds for Knative's "Prefer: reply". Such a sender takes a
// body for an event, and counts the delivery as failed if it is not one.
func wantsNoBody(r *http.Request) bool {
	for preference := range strings.SplitSeq(strings.Join(r.Header.Values("Prefer"), ","), ",") {
		preference, _, _ = strings.Cut(preference, ";")
		switch strings.ToLower(strings.NewReplacer(" ", "", "\t", "", `"`, "").Replace(preference)) {
		case "return=minimal", "reply":
			return true
		}
	}
	return r.URL.Query().Get("return") == "minimal"
}

// bodiless passes on an answer's status and drops its body.
type bodiless struct{ http.ResponseWriter }

func (w bodiless) WriteHeader(status int) {
	w.Header().Del("Content-Type")
	w.ResponseWriter.WriteHeader(status)
}

func (bodiless) Write(body []byte) (int, error) { return len(body), nil }

// Unwrap serves [http.ResponseController].
func (w bodiless) Unwrap() http.ResponseWriter { return w.ResponseWriter }
