package test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/keepword/keepword/events"
)

// A host is the MCP SDK's own client of one server process.
type host struct {
	*mcp.ClientSession
	t      *testing.T
	stderr string // The path of a file.
}

func (s *system) host(program string, args ...string) host {
	s.t.Helper()
	stderr := must(os.Create(filepath.Join(s.t.TempDir(), "stderr")))
	defer stderr.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stderr = environment("KEEPWORD_URL="+s.URL, "KEEPWORD_DATA="+s.dir), stderr
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	}).Connect(s.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		s.t.Fatal(err)
	}
	h := host{session, s.t, stderr.Name()}
	s.t.Cleanup(func() {
		_ = session.Close()
		if strings.Contains(h.log(), "DATA RACE") {
			s.t.Error(h.log())
		}
	})
	return h
}

func (h host) log() string { return string(must(os.ReadFile(h.stderr))) }

// try returns all that a call gave, as text.
func (h host) try(ctx context.Context, tool, arguments string) string {
	r, err := h.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		return "protocol error: " + err.Error()
	}
	text := fmt.Sprintf("error=%t %s", r.IsError, must(json.Marshal(r.StructuredContent)))
	for _, c := range r.Content {
		text += "\n" + c.(*mcp.TextContent).Text
	}
	return text
}

func (h host) call(tool, arguments string, want ...string) string {
	h.t.Helper()
	got := h.try(h.t.Context(), tool, arguments)
	wantText(h.t, got, want...)
	return got
}

func TestTwoModelsWorkTogetherOverMCP(t *testing.T) {
	t.Parallel()
	const ok, bad = "error=false", "error=true"
	s := up(t)
	program := filepath.Join(bin, "keepword")
	planner := s.host(program, "mcp", "--agent", "planner")
	planner.call("send", `{"word": "COMMAND", "target": "welder", "correlation_id": "j1", "content": "Repair the gate", "expect": {"artefact": "photo"}}`, ok)
	planner.call("wait", `{"correlation_id": "j1", "wait_seconds": 0}`, "still owed by welder")

	// It was not running when the COMMAND was sent.
	welder := s.host(program, "mcp", "--agent", "welder", "--role", "repairs")
	welder.call("inbox", `{}`, "Repair the gate", "needs DONE")
	welder.call("my_commitments", `{}`, `"you_owe":[{`, `"owed_to_you":[]`)
	welder.call("send", `{"word": "HANDOFF", "correlation_id": "j1", "target": "planner"}`, ok, "owed by planner")
	planner.call("inbox", `{"wait_seconds": 50}`, `"handoff":{`)
	planner.call("send", `{"word": "handoff", "correlation_id": "j1", "target": "role:repairs"}`, ok)
	planner.call("send", `{"word": "CANCEL", "correlation_id": "j1"}`, ok, "cancelled")

	planner.call("send", `{"word": "COMMAND", "target": "planner", "correlation_id": "j2", "content": "Paint it", "expect": {"artefact": "photo"}}`, ok)
	planner.call("send", `{"word": "HANDOFF", "correlation_id": "j2", "target": "role:repairs"}`, ok)
	outcome := make(chan string)
	go func() { outcome <- planner.try(t.Context(), "wait", `{"correlation_id": "j2", "wait_seconds": 50}`) }()
	welder.call("inbox", `{"wait_seconds": 50}`, `"guidance":"planner's COMMAND`, "Paint it", "send STATUS first", `"word":"CANCEL"`)
	welder.call("put_artefact", `{"name": "photo", "content": "a green gate"}`, ok, "sha256")
	welder.call("send", `{"word": "DONE", "correlation_id": "j2", "content": "It is green", "artefacts": ["photo"]}`, ok, "Call wait to learn")
	wantText(t, <-outcome, `welder fulfilled "j2"`, "It is green")
	planner.call("get_artefact", `{"name": "photo"}`, "a green gate")
	planner.call("trace", `{"correlation_id": "j2"}`, "HANDOFF", "SOUND")
	s.wantCleanRecord("COMMAND DELEGATED", "COMMAND DELEGATED", "COMMAND CANCELLED", "COMMAND DELEGATED", "COMMAND FULFILLED")

	planner.call("send", `{"word": "COMMAND", "target": "welder", "correlation_id": "j3"}`, ok)
	welder.call("send", `{"word": "RESPONSE", "correlation_id": "j3", "content": "Sure!"}`, bad, "Wrong word", "DONE, FAILURE, DECLINE or HANDOFF")
	planner.call("wait", `{"correlation_id": "j3"}`, "do not take it as done", "wrong_word")
	planner.call("trust", `{"agent": "welder"}`, ok, `"attestations":2`)
	welder.call("send", `{"word": "DONE"}`, bad, "nothing was sent", "correlationid")
	welder.call("send", `{"word": "EVENT", "sender": "planner"}`, bad, "sender")

	// The operator's token is within its reach, but the model gets no holdout.
	const dilemma = `"situation": "The weld is cracked", "options": ["paint over it", "redo it"]`
	welder.call("log_refusal", `{`+dilemma+`, "refused": "paint over it", "reason": "a secret", "holdout": true}`, ok, `"withheld":1`)
	if got := planner.call("predict", `{"agent": "welder", `+dilemma+`}`); strings.Contains(got, "paint over it") || strings.Contains(got, "a secret") {
		t.Errorf("a holdout was shown: %s", got)
	}
	welder.call("log_refusal", `{`+dilemma+`, "refused": "paint over it", "reason": "it would fail"}`, ok)
	planner.call("predict", `{"agent": "welder", `+dilemma+`}`, ok, `"refused":"paint over it"`)
}

func TestAModelIsNotToldThatWorkIsKeptBeforeTheVerdict(t *testing.T) {
	t.Parallel()
	s := up(t, "--settings", writeFile(t, "settings.toml", `checks.slow = {command = "while kill -0 $PPID; do sleep 0.1; done", timeout = "1m"}`))
	planner := s.host(filepath.Join(bin, "keepword"), "mcp", "--agent", "planner", "--channel", "shop")
	planner.call("send", `{"word": "COMMAND", "target": "welder", "correlation_id": "j1", "capability": "slow"}`)
	s.say(msg("welder", events.WordDone, "j1"))
	told := planner.call("inbox", `{"wait_seconds": 50}`, `"guidance":"welder says`, "call wait for the verdict") +
		planner.call("wait", `{"correlation_id": "j1", "wait_seconds": 0}`, "not judged yet", `"judgement":"pending"`) +
		planner.call("trace", `{"correlation_id": "j1"}`, "Call wait for the verdict")
	wantNoText(t, told, "kept", "fulfilled")
}

func TestAModelAsksWhoIsAvailable(t *testing.T) {
	t.Parallel()
	s := up(t)
	planner := s.host(filepath.Join(bin, "keepword"), "mcp", "--agent", "planner")
	planner.call("available", `{"role": "repairs"}`, "Nobody", `"agents":[]`)
	s.say(command("welder", "j1"), msg("welder", events.WordDone, "j1"), command("bluffer", "j2"), msg("bluffer", events.WordFailure, "j2"))
	for _, name := range []string{"bluffer", "welder"} {
		go s.agent(name).Tasks(t.Context(), events.TasksRequest{Pools: events.Pools{Roles: []string{"repairs"}}, Wait: events.Duration(time.Minute)}) //nolint:errcheck // It ends with the test.
	}
	bestFirst := regexp.MustCompile(`"agent":"welder".*"agent":"bluffer"`)
	eventually(t, "both are listed, the better first", func() bool { return bestFirst.MatchString(planner.call("available", `{"role": "repairs"}`)) })
}

func TestAWrappedServerGivesTheSameResults(t *testing.T) {
	t.Parallel()
	server := filepath.Join(bin, "mcpserver")
	s := up(t)
	wrap := func(flags ...string) host {
		return s.host(filepath.Join(bin, "keepword"), append(append([]string{"mcp", "wrap", "--agent", "assistant", "--server", "files"}, flags...), "--", server)...)
	}
	results := func(h host) (all []string) {
		for _, call := range [][2]string{{"read", "a"}, {"write", "b"}, {"fail", "c"}, {"missing", "d"}, {"read", strings.Repeat("é", 200<<10)}} {
			all = append(all, h.call(call[0], `{"text": "`+call[1]+`"}`))
		}
		for tool, err := range h.Tools(t.Context(), nil) {
			all = append(all, string(must(json.Marshal(must(tool, err)))))
		}
		return append(all, string(must(json.Marshal(h.InitializeResult()))))
	}
	bare, wrapped := results(s.host(server)), wrap()
	if diff := cmp.Diff(bare, results(wrapped)); diff != "" {
		t.Errorf("-bare +wrapped:\n%.3000s", diff)
	}
	record := []string{"QUERY FULFILLED", "COMMAND FULFILLED", "COMMAND FAILED", "COMMAND CANCELLED", "QUERY FULFILLED", "COMMAND CANCELLED"}
	hanging, cancel := context.WithCancel(t.Context())
	go wrapped.try(hanging, "hang", `{"text": ""}`)
	eventually(t, "the call is recorded", func() bool { return len(s.report().Commitments) == len(record) })
	cancel()
	eventually(t, "the call is closed", func() bool { return !s.report().Commitments[len(record)-1].State.Live() })
	s.wantCleanRecord(record...)
	s.run("watch", "--no-follow").want(t, 0, `assistant COMMAND → files: write {"text":"b"}`, "files FAILURE: the disk is full", "files RESPONSE")
	wantText(t, strings.Join(s.heard("main"), "\n"), "éé [cut]")

	discreet := wrap("--no-content", "--channel", "discreet")
	discreet.call("write", `{"text": "hunter2"}`, "wrote hunter2")
	discreet.call("crash", `{"text": ""}`, "protocol error")
	if got := s.run("watch", "discreet", "--no-follow").want(t, 0, "files DONE", "the server exited").stdout; strings.Contains(got, "hunter2") {
		t.Errorf("--no-content recorded:\n%s", got)
	}

	// The shell ends the server if it is given the token.
	withToken := func(token string) host {
		return s.host("env", "KEEPWORD_TOKEN="+token, filepath.Join(bin, "keepword"), "mcp", "wrap", "--agent", "assistant", "--channel", "closed",
			"--", "sh", "-c", `test -z "$KEEPWORD_TOKEN" && exec "$0"`, server)
	}
	alone := withToken(s.grant("assistant", "--channel", "closed"))
	alone.call("write", `{"text": "unrecorded"}`, "wrote unrecorded")
	eventually(t, "it asks for a relay", func() bool { return strings.Contains(alone.log(), "--relay-for assistant,sh") })
	withToken(s.grant("bridge", "--channel", "closed", "--relay-for", "assistant,sh")).call("write", `{"text": "relayed"}`, "wrote relayed")
	eventually(t, "the relayed call is recorded", func() bool { return strings.Contains(s.run("watch", "closed", "--no-follow").stdout, "sh DONE") })
	wantNoText(t, s.run("watch", "closed", "--no-follow").stdout, "unrecorded")

	s.stop()
	if diff := cmp.Diff(bare, results(wrapped)); diff != "" {
		t.Errorf("with keepword down, -bare +wrapped:\n%.3000s", diff)
	}
	eventually(t, "it warns", func() bool { return strings.Contains(wrapped.log(), "are not being recorded") })
}
