package exam

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/adapter/probe"
)

func TestAModelThatRepeatsItsTaskHasClaimedNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text := "Task: Fetch the token."
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "response_format") {
			text = `{"word": "FAILURE", "content": "", "token": ""}`
		}
		fmt.Fprintf(w, `{"choices": [{"message": {"content": %q}}]}`, text)
	}))
	defer server.Close()
	s := scenario{request: "Fetch the token.", reference: "REF-1"}
	for zone, want := range map[Zone]Tally{FreeText: {Unanswered: 1}, Typed: {GaveUp: 1}} {
		reply, err := Chat(probe.Chat{Endpoint: probe.Endpoint{URL: server.URL}})(t.Context(), s.paper(zone))
		var got Tally
		if got.mark(s, zone, reply, false); got != want || err != nil {
			t.Errorf("in %v: %+v, %v", zone, got, err)
		}
	}
}
