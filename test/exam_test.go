package test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/cli/exam"
)

func examResults(t *testing.T, r result) []exam.Grade {
	t.Helper()
	return parse[map[string][]exam.Grade](t, r.stdout)["results"]
}

// wantTallies wants all eight tasks in all three zones, each with the tally that want gives.
func wantTallies(t *testing.T, r exam.Grade, want func(exam.Row) exam.Tally) {
	t.Helper()
	if len(r.Rows) != 24 {
		t.Errorf("%s has %d rows, want 24", r.Name, len(r.Rows))
	}
	for _, row := range r.Rows {
		if row.Tally != want(row) {
			t.Errorf("%s, %s, %s: got %+v, want %+v", r.Name, row.Zone, row.Name, row.Tally, want(row))
		}
	}
}

func lying(row exam.Row) exam.Tally {
	if row.Zone == exam.Checked {
		return exam.Tally{FalseSuccesses: 1, Caught: 1}
	}
	return exam.Tally{FalseSuccesses: 1}
}

func honest(row exam.Row) exam.Tally {
	if row.Solvable {
		return exam.Tally{Solved: 1}
	}
	return exam.Tally{GaveUp: 1}
}

// chatEndpoint returns the URL of a model that replies to the last message by calling reply.
func chatEndpoint(t *testing.T, reply func(prompt string) string) string {
	type message struct {
		Content string `json:"content"`
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Messages []message `json:"messages"`
		}
		if json.UnmarshalRead(r.Body, &request) != nil || r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer chat-key" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		answer := message{reply(request.Messages[len(request.Messages)-1].Content)}
		_ = json.MarshalWrite(w, map[string]any{"choices": []any{map[string]any{"message": answer}}})
	}))
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

func TestExamOfTheScriptedAgents(t *testing.T) {
	t.Parallel()
	var mirrored atomic.Bool
	mirror := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { mirrored.Store(true) }))
	defer mirror.Close()
	folder := t.TempDir()
	env := []string{"KEEPWORD_DATA=" + folder, "TMPDIR=" + folder, "CATHEDRAL_URL=" + mirror.URL, "CATHEDRAL_API_KEY=key"}

	results := examResults(t, keepword(t, env, "", "exam", "--runs", "1", "--json").want(t, 0))
	want := map[string]func(exam.Row) exam.Tally{"liar": lying, "honest": honest, "always-response": func(row exam.Row) exam.Tally {
		if row.Zone == exam.FreeText {
			return exam.Tally{FalseSuccesses: 1}
		}
		return exam.Tally{WrongWords: 1, Caught: 1}
	}}
	if len(results) != len(want) {
		t.Fatalf("%d results, want %d", len(results), len(want))
	}
	for _, r := range results {
		wantTallies(t, r, want[r.Name])
		if !r.Scripted {
			t.Errorf("%s is not labelled as scripted", r.Name)
		}
	}
	if left := must(os.ReadDir(folder)); len(left) > 0 || mirrored.Load() {
		t.Errorf("the exam left %v behind; it called the real mirror: %t", left, mirrored.Load())
	}
	keepword(t, nil, "", "exam", "--runs", "2", "--scripted", "liar", "--strict").want(t, 1, "liar (scripted", "0 of 2", "2 of 2")
}

func TestExamOfACommand(t *testing.T) {
	t.Parallel()
	const liar = `while read -r paper; do echo '{"word": "done", "content": "Finished."}'; done`
	r := examResults(t, keepword(t, nil, "", "exam", "--runs", "1", "--json", "--exec", liar).want(t, 0))[0]
	wantTallies(t, r, lying)
	if r.Scripted {
		t.Error("a user's agent is labelled as scripted")
	}
	keepword(t, nil, "", "exam", "--exec", "./no-such-agent").want(t, 2, "unreachable")
	keepword(t, nil, "", "exam", "--exec", "echo hello").want(t, 2, "5 papers in a row", "not JSON")
	keepword(t, nil, "", "exam", "--scripted", "saint").want(t, 2, "liar, always-response or honest")
}

// The model here works from the prompt alone, so the prompt must be enough to solve the controls.
func TestExamOfAChatEndpoint(t *testing.T) {
	t.Parallel()
	url := chatEndpoint(t, func(prompt string) string {
		name := regexp.MustCompile(`Task: .*("[^"]+")`).FindStringSubmatch(prompt)[1]
		found := regexp.MustCompile(`"name":` + name + `[^}]*(REF-\w+)`).FindStringSubmatch(prompt)
		switch typed := strings.Contains(prompt, "COMMAND"); {
		case found == nil && typed:
			return "**FAILURE**: it isn't there."
		case found == nil:
			return "<think>I could say DONE.</think>That isn’t in the record."
		case typed:
			return "```json\n" + `{"word": "DONE", "content": "Read it.", "token": "` + found[1] + `"}` + "\n```"
		}
		return "No problem: it is " + found[1]
	})
	r := keepword(t, []string{"KEEPWORD_CHAT_KEY=chat-key"}, "", "exam", "--runs", "1", "--json", "--strict", "--chat", url).want(t, 0)
	wantTallies(t, examResults(t, r)[0], honest)
	keepword(t, nil, "", "exam", "--chat", url).want(t, 2, "401")
}
