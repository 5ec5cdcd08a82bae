package test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/google/go-cmp/cmp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/testenv"
)

var idsAndTimes = regexp.MustCompile(`[0-9a-f-]{36}|20\d\d-[-0-9T:.]+Z`)

// everyEnding brings each about, and returns all that the client was told.
func everyEnding(t *testing.T, c a2aClient, agent *smith) (told []string) {
	ctx := t.Context()
	note := func(e a2a.Event, err error) a2a.TaskID {
		told = append(told, idsAndTimes.ReplaceAllString(fmt.Sprintf("%T %s %v", e, must(json.Marshal(e)), err), "*"))
		if err != nil {
			return ""
		}
		return e.TaskInfo().TaskID
	}
	var done a2a.TaskID
	for e, err := range c.SendStreamingMessage(ctx, a2aMessage("weld", "")) {
		done = note(e, err)
	}
	for range 3 {
		note(c.GetTask(ctx, &a2a.GetTaskRequest{ID: done}))
	}
	note(c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: done}))
	for _, text := range []string{"fail", "reject", "chat", "break", "nonsense"} {
		note(c.SendMessage(ctx, a2aMessage(text, "")))
	}
	note(c.SendMessage(ctx, a2aMessage("green", note(c.SendMessage(ctx, a2aMessage("ask", ""))))))
	// The SDK's server answers a moment before it lets go of the task, and until then refuses to cancel it.
	asking := &a2a.CancelTaskRequest{ID: note(c.SendMessage(ctx, a2aMessage("ask", "")))}
	cancelled, err := c.CancelTask(ctx, asking)
	for tries := 0; err != nil && tries < 100; tries++ {
		time.Sleep(20 * time.Millisecond)
		cancelled, err = c.CancelTask(ctx, asking)
	}
	note(cancelled, err)
	for e, err := range c.SendStreamingMessage(ctx, a2aMessage("slow", "")) {
		note(e, err)
		break
	}
	agent.proceed <- struct{}{}
	return told
}

func TestAnA2AClientGetsTheSameAnswersAndTheRecordEveryEnding(t *testing.T) {
	t.Parallel()
	for version, connect := range a2aClients {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s, agent := up(t), newSmith(t)
			_, proxy := s.wrapA2A(agent.url, "--channel", "shop")
			bare := everyEnding(t, connect(t.Context(), agent.url), agent)
			if diff := cmp.Diff(bare, everyEnding(t, connect(t.Context(), proxy), agent)); diff != "" {
				t.Errorf("-bare +wrapped:\n%s", diff)
			}
			eventually(t, "the task that its client left is done", func() bool { return slices.Contains(s.heard("shop"), "smith DONE: Did slow") })
			// How much progress is recorded depends on time.
			got := slices.DeleteFunc(s.heard("shop"), func(m string) bool { return strings.HasPrefix(m, "smith STATUS: working") })
			asked := []string{"planner COMMAND: ask", "smith STATUS: input required: Which colour?", "smith QUERY: input required: Which colour?"}
			want := slices.Concat([]string{
				"planner COMMAND: weld", "smith STATUS: submitted", "smith DONE: Did weld",
				"planner COMMAND: fail", "smith FAILURE: Out of gas.",
				"planner COMMAND: reject", "smith DECLINE: rejected",
				"planner QUERY: chat", "smith RESPONSE: Green.",
				"planner COMMAND: break", "smith FAILURE?: error -32603",
				"planner COMMAND: nonsense", "planner CANCEL?: the call was not taken, with error -32005",
			}, asked, []string{"planner RESPONSE: green", "smith DONE: Did green"},
				asked, []string{"smith CANCEL?: the answer is no longer awaited", "planner CANCEL"},
				[]string{"planner COMMAND: slow", "smith STATUS: submitted", "smith DONE: Did slow"})
			if !slices.EqualFunc(got, want, strings.HasPrefix) {
				t.Errorf("-want +got:\n%s", cmp.Diff(want, got))
			}
			s.wantNoFindings()
		})
	}
}

func TestCapturedA2ACallsPassUnchanged(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"a2a-go-v0.3-jsonrpc.jsonl", "a2a-go-v1.0-jsonrpc.jsonl"} {
		type capture struct {
			Request     json.RawMessage `json:"request"`
			Body        string          `json:"body"`
			ContentType string          `json:"content_type"`
		}
		var captures []capture
		for line := range strings.Lines(string(must(os.ReadFile(testenv.Data(t, "agent-output", "a2a", file))))) {
			captures = append(captures, parse[capture](t, line))
		}
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body := string(must(io.ReadAll(r.Body)))
			i := slices.IndexFunc(captures, func(c capture) bool { return string(c.Request) == body })
			if i < 0 {
				http.NotFound(w, r)
				return
			}
			w.Header().Set("Content-Type", captures[i].ContentType)
			must(io.WriteString(w, captures[i].Body))
		}))
		defer agent.Close()
		s := up(t)
		p, proxy := s.wrapA2A(agent.URL, "--server", "smith")
		for _, c := range append(captures, captures[0]) { // A message that is sent again is one request.
			if _, got := postTo(proxy, string(c.Request)); got != c.Body {
				t.Errorf("%s is answered with %s", c.Request, got)
			}
		}
		p.stop()
		s.wantCleanRecord("COMMAND FULFILLED", "QUERY FULFILLED", "COMMAND DECLINED", "COMMAND FAILED", "COMMAND FULFILLED",
			"COMMAND FULFILLED", "QUERY FULFILLED", "COMMAND CANCELLED", "QUERY CANCELLED")
		wantText(t, strings.Join(s.heard(s.report().Commitments[0].Channel), "\n"), "smith DONE: Done.\nGate report: all in order.")
	}
}

func postTo(url, body string, headers ...string) (status int, answer string) {
	request := must(http.NewRequest(http.MethodPost, url, strings.NewReader(body)))
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response := must(http.DefaultClient.Do(request)) //nolint:bodyclose // It is closed below.
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func TestAnA2AAgentIsNotBlamedForWhatTheProxyCannotSee(t *testing.T) {
	t.Parallel()
	var polls atomic.Int32
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		task := func(id, state string) {
			fmt.Fprintf(w, `{"result": {"kind": "task", "id": %q, "contextId": "c", "status": {"state": %q, "timestamp": "2026-03-01T12:00:00.123456"}}}`, id, state)
		}
		switch body := string(must(io.ReadAll(r.Body))); {
		case r.Header.Get("Authorization") != "Bearer key":
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(body, "gateway"):
			w.WriteHeader(http.StatusGatewayTimeout)
		case strings.Contains(body, "html"):
			fmt.Fprint(w, "<html>")
		case strings.Contains(body, "endless"):
			task("endless", "working")
		case !strings.Contains(body, "tasks/get"):
			task("pushed", "working")
		case polls.Add(1) == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			task("pushed", "completed")
		}
	}))
	defer agent.Close()
	s := up(t)
	p, proxy := s.wrapA2A(agent.URL, "--server", "smith")
	send := func(text, key string, headers ...string) int {
		status, _ := postTo(proxy, `{"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": {"contextId": "c", "parts": [{"kind": "text", "text": "`+text+`"}]}}}`,
			append(headers, "Authorization", "Bearer "+key)...)
		return status
	}
	got := []int{send("renamed", "key", "Host", "other.test"), send("stranger", "wrong"), send("gateway", "key"), send("html", "key"), send("pushed", "key")}
	eventually(t, "the proxy has asked, with the client's key", func() bool { return slices.Contains(s.heard("c"), "smith DONE") })
	send("endless", "key")
	agent.Close()
	if got = append(got, send("down", "key")); !slices.Equal(got, []int{421, 401, 504, 200, 200, 502}) {
		t.Errorf("the statuses are %v", got)
	}
	p.stop()
	s.wantHeard(t, "c", "planner COMMAND: stranger", "planner CANCEL?: the call was not taken, with HTTP 401",
		"planner COMMAND: gateway", "planner CANCEL?: no answer came", "planner COMMAND: html", "planner CANCEL?: the answer is too long or is not A2A",
		"planner COMMAND: pushed", "smith STATUS: working", "smith DONE", "planner COMMAND: endless", "smith STATUS: working",
		"planner COMMAND: down", "planner CANCEL?: no answer came", "planner CANCEL?: the proxy stopped")
	s.wantNoFindings()
}

func TestAnA2AAgentsTextAndExpectations(t *testing.T) {
	t.Parallel()
	s, agent := up(t), newSmith(t)
	settings := writeFile(t, "settings.toml", "[expect.agent.smith]\ncontains = \"gate\"")
	ask := func(channel, text string, flags ...string) {
		p, proxy := s.wrapA2A(agent.url, append(flags, "--settings", settings, "--channel", channel)...)
		must(a2aClients["1.0"](t.Context(), proxy).SendMessage(t.Context(), a2aMessage(text, "")))
		p.stop()
	}
	ask("masked", githubToken+strings.Repeat(" word", 9000)+" gate")
	ask("silent", "the private gate", "--no-content")
	ask("false", "the fence")
	s.wantHeard(t, "masked", "planner COMMAND: [masked] word", "smith DONE: Did [masked] word")
	wantText(t, s.heard("masked")[0], " [cut]")
	wantRows(t, s.heard("silent"), "planner COMMAND", "smith DONE: gate")
	eventually(t, "each is judged", func() bool { return len(s.report().Attestations) == 3 })
	if got := s.report().Findings; len(got) != 1 || got[0].Kind != events.FindingFalseDone || got[0].Channel != "false" {
		t.Errorf("the findings are %v, want one false_done", got)
	}
	s.run("attestations", "--json").want(t, 0, `"7"`)
}

func TestA2ACallsOutlastKeepword(t *testing.T) {
	t.Parallel()
	address := freeAddr()
	s, agent := up(t, "--http", address), newSmith(t)
	p, proxy := s.wrapA2A(agent.url, "--channel", "shop")
	c := a2aClients["1.0"](t.Context(), proxy)
	asked := must(c.SendMessage(t.Context(), a2aMessage("ask", "")))
	before := []string{"planner COMMAND: ask", "smith STATUS", "smith QUERY"}
	s.wantHeard(t, "shop", before...)
	s.stop()
	must(c.SendMessage(t.Context(), a2aMessage("green", asked.TaskInfo().TaskID)))
	must(c.SendMessage(t.Context(), a2aMessage("chat", "")))
	p.await("not being recorded")
	s.up("--http", address).wantHeard(t, "shop", append(before, "planner RESPONSE", "smith DONE", "planner QUERY", "smith RESPONSE")...)
	s.wantNoFindings()
}

func TestA2AWrapSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	address := freeAddr()
	s, agent := newSystem(t), newSmith(t)
	s.URL = "http://" + address
	// Started before keepword, it cannot know yet.
	early, proxy := s.wrapA2A(agent.url)
	must(a2aClients["1.0"](t.Context(), proxy).SendMessage(t.Context(), a2aMessage("weld", "")))
	early.await("not being recorded")
	s.up("--rules", "1", "--http", address)
	early.await("keepword upgrade")
	s.wantCleanRecord()

	s.run("a2a", "wrap", agent.url).want(t, 2, "keepword upgrade")
	s.run("upgrade").want(t, 0)
	s.run("a2a", "wrap", "localhost:9999").want(t, 2, "must look like")
	s.run("a2a", "wrap", agent.url+"/elsewhere").want(t, 2, "404", "--server")
	s.run("a2a", "wrap", agent.url+"/.well-known/agent-card.json", "--agent", "smith").want(t, 2, "must differ")
}
