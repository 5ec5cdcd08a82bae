package test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/keepword/keepword/events"
)

// heard returns a channel's messages, each as "sender WORD: content". A word that was inferred ends in "?".
func (s *system) heard(channel string) (said []string) {
	s.t.Helper()
	page := must(s.agent("reader").Channel(s.t.Context(), events.ChannelRequest{Channel: channel, Paging: events.Paging{Limit: 500}}))
	for _, item := range page.Items {
		if m := item.Message; m != nil {
			word := string(m.Word)
			if m.Inferred {
				word += "?"
			}
			said = append(said, strings.TrimSuffix(fmt.Sprintf("%s %s: %s", m.Sender, word, m.Content), ": "))
		}
	}
	return said
}

// wantHeard waits for as many messages as are wanted. Each must begin as the wanted one does.
func (s *system) wantHeard(t *testing.T, channel string, want ...string) {
	t.Helper()
	var got []string
	defer func() {
		if !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("in %s, -want +got:\n%s", channel, cmp.Diff(want, got))
		}
	}()
	eventually(t, "all is recorded", func() bool {
		got = s.heard(channel)
		return len(got) >= len(want)
	})
}

func (s *system) wantNoFindings() {
	s.t.Helper()
	r := s.report()
	if len(r.Findings)+len(r.Rejected) > 0 || slices.ContainsFunc(r.Commitments, func(c events.Commitment) bool { return c.State.Live() }) {
		s.t.Errorf("findings %v; rejected %v; commitments %v", r.Findings, r.Rejected, r.Commitments)
	}
}

// A wire is `mcp wrap` with the test at both of its ends.
type wire struct {
	t                      *testing.T
	cmd                    *exec.Cmd
	host, server           io.WriteCloser
	hostOut                io.Closer
	hostHears, serverHears *bufio.Reader
}

func (s *system) wire(t *testing.T, channel string, flags ...string) *wire {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	args := slices.Concat([]string{"mcp", "wrap", "--url", s.URL, "--data", s.dir, "--agent", "host", "--server", "files", "--channel", channel},
		flags, []string{"--", filepath.Join(bin, "mcpserver"), listener.Addr().String()})
	w := &wire{t: t, cmd: exec.Command(filepath.Join(bin, "keepword"), args...)}
	w.cmd.Env, w.cmd.Stderr = environment(), t.Output()
	out := must(w.cmd.StdoutPipe())
	w.host, w.hostOut, w.hostHears = must(w.cmd.StdinPipe()), out, bufio.NewReader(out)
	if err := w.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	conn := must(listener.Accept())
	_ = conn.SetDeadline(time.Now().Add(2 * time.Minute))
	w.server, w.serverHears = conn, bufio.NewReader(conn)
	t.Cleanup(func() {
		_ = w.host.Close()
		_ = conn.Close()
		_ = w.cmd.Wait()
	})
	w.play(`> "id": 0, "method": "tools/list"`,
		`< "id": 0, "result": {"tools": [{"name": "copy", "inputSchema": {"type": "object", "properties": {"n": {"type": "integer"}}}}]}`)
	return w
}

// play sends the members of each message to the server (>) or the host (<), who must get it unchanged.
func (w *wire) play(lines ...string) {
	w.t.Helper()
	for _, line := range lines {
		from, to := w.host, w.serverHears
		if line[0] == '<' {
			from, to = w.server, w.hostHears
		}
		sent := `{"jsonrpc": "2.0",` + line[1:] + "}\n"
		must(io.WriteString(from, sent))
		if got, err := to.ReadString('\n'); got != sent {
			w.t.Fatalf("%s came as %s (%v)", sent, got, err)
		}
	}
}

// answerOwn answers a request that the proxy makes itself.
func (w *wire) answerOwn(method, members string) {
	request := parse[struct {
		ID     string `json:"id"`
		Method string `json:"method"`
	}](w.t, must(w.serverHears.ReadString('\n')))
	if request.Method != method {
		w.t.Fatalf("the proxy asked for %s, want %s", request.Method, method)
	}
	must(fmt.Fprintf(w.server, `{"jsonrpc": "2.0", "id": %q, %s}`+"\n", request.ID, members))
}

const (
	callCopy    = `> "id": 1, "method": "tools/call", "params": {"name": "copy", "arguments": {"n": 1}, "_meta": {"progressToken": 7}}`
	copyAsked   = `host COMMAND: copy {"n":1}`
	oldHandle   = `< "id": 1, "result": {"task": {"taskId": "t", "status": "working"}}`
	newHandle   = `< "id": 1, "result": {"resultType": "task", "taskId": "t", "status": "working"}`
	getTheTask  = `> "id": 2, "method": "tasks/get", "params": {"taskId": "t"}`
	getResult   = `> "id": 3, "method": "tasks/result", "params": {"taskId": "t"}`
	copyWorking = "files STATUS: working"
	copied      = `{"content": [{"type": "text", "text": "copied"}]}`
)

func toolError(text string) string {
	return fmt.Sprintf(`{"isError": true, "content": [{"type": "text", "text": %q}]}`, text)
}

func taskIs(members string) string { return `< "id": 2, "result": {"taskId": "t", ` + members + `}` }

func TestWhatAWrappedServerIsHeldTo(t *testing.T) {
	t.Parallel()
	const full, invalid, asking = "files FAILURE: disk full", "host CANCEL?: the call was not valid", "waiting for input: Overwrite?"
	const question = `{"method": "elicitation/create", "params": {"message": "Overwrite?"}}`
	asked := []string{"files STATUS: " + asking, "files QUERY: " + asking, "host RESPONSE: answered", "files DONE: copied"}
	fails := func(text string) []string { return []string{`< "id": 1, "result": ` + toolError(text)} }
	for _, rules := range []string{"1", "2"} {
		s := up(t, "--rules", rules)
		for name, c := range map[string]struct{ play, want []string }{
			"2025 task done": {
				[]string{oldHandle, getTheTask, taskIs(`"status": "completed"`), getResult, `< "id": 3, "result": ` + copied, getTheTask, taskIs(`"status": "completed"`)},
				[]string{copyWorking, "files DONE: copied"},
			},
			"2025 task fails": {
				[]string{oldHandle, getResult, `< "id": 3, "error": {"code": -32603, "message": "disk full"}`}, []string{copyWorking, full},
			},
			"2025 task completes with an error": {
				[]string{oldHandle, getTheTask, taskIs(`"status": "completed"`), getResult, `< "id": 3, "result": ` + toolError("disk full")}, []string{copyWorking, full},
			},
			"2025 task whose result is never fetched": {
				[]string{oldHandle, `< "method": "notifications/tasks/status", "params": {"taskId": "t", "status": "failed", "statusMessage": "disk full"}`},
				[]string{copyWorking, full},
			},
			"task done": {
				[]string{newHandle, getTheTask, taskIs(`"status": "working"`), getTheTask, taskIs(`"status": "completed", "result": ` + copied)},
				[]string{copyWorking, "files DONE: copied"},
			},
			"task fails": {
				[]string{newHandle, getTheTask, taskIs(`"status": "failed", "error": {"code": -32603, "message": "disk full"}`)}, []string{copyWorking, full},
			},
			"task completes with an error": {
				[]string{newHandle, `< "method": "notifications/tasks", "params": {"taskId": "t", "status": "completed", "result": ` + toolError("disk full") + `}`},
				[]string{copyWorking, full},
			},
			"task cancelled": {
				[]string{newHandle, `> "id": 2, "method": "tasks/cancel", "params": {"taskId": "t"}`, `< "id": 2, "result": {"resultType": "complete"}`},
				[]string{copyWorking, "host CANCEL"},
			},
			"task forgotten": {
				[]string{newHandle, getTheTask, `< "id": 2, "error": {"code": -32602, "message": "Task has expired"}`},
				[]string{copyWorking, "host CANCEL?: the server no longer has the task"},
			},
			"task asks": {
				[]string{
					newHandle, getTheTask, taskIs(`"status": "input_required", "inputRequests": {"a": ` + question + `}`),
					`> "id": 3, "method": "tasks/update", "params": {"taskId": "t", "inputResponses": {"a": {"action": "accept"}}}`,
					getTheTask, taskIs(`"status": "input_required", "inputRequests": {"a": ` + question + `}`), getTheTask, taskIs(`"status": "completed", "result": ` + copied),
				},
				append([]string{copyWorking}, asked...),
			},
			"elicitation": {
				[]string{`< "id": 1, ` + question[1:len(question)-1], `> "id": 1, "result": {"action": "accept", "content": {"pin": "1234"}}`, `< "id": 1, "result": ` + copied},
				asked,
			},
			"progress": {
				[]string{`< "method": "notifications/progress", "params": {"progressToken": 7, "progress": 1, "total": 3}`, `< "id": 1, "result": ` + copied},
				[]string{"files STATUS: progress: 1 of 3", "files DONE: copied"},
			},
			"bad arguments, by their code": {[]string{`< "id": 1, "error": {"code": -32602, "message": "no"}`}, []string{invalid}},
			"bad arguments in TypeScript":  {fails("MCP error -32602: Input validation error: Invalid arguments for tool copy"), []string{invalid}},
			"bad arguments in Python":      {fails("Error executing tool copy: 1 validation error for copyArguments\nn"), []string{invalid}},
			"an error in Python":           {fails("Error executing tool copy: 1 validation error for Invoice"), []string{"files FAILURE"}},
			"no task in TypeScript":        {[]string{`< "id": 1, "error": {"code": -32602, "message": "Invalid task creation result"}`}, []string{"files FAILURE"}},
			"bad output in TypeScript":     {fails("MCP error -32602: Output validation error: no content"), []string{"files FAILURE"}},
		} {
			t.Run(name+" on rules "+rules, func(t *testing.T) {
				s.wire(t, name).play(append([]string{callCopy}, c.play...)...)
				want := append([]string{copyAsked}, c.want...)
				if rules == "1" { // They do not read "inferred".
					for i := range want {
						want[i] = strings.Replace(want[i], "CANCEL?", "CANCEL", 1)
					}
				}
				s.wantHeard(t, name, want...)
			})
		}
		s.wantNoFindings()
	}
}

func TestTheListShowsWhenACallWasNotValid(t *testing.T) {
	t.Parallel()
	s := up(t)
	w := s.wire(t, "main")
	w.play(`> "id": 1, "method": "tools/call", "params": {"name": "copy", "arguments": {"n": "one"}}`, `< "id": 1, "result": `+toolError("what?"))
	must(io.WriteString(w.host, `{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "move"}}`+"\n"))
	for range 2 { // The call and the proxy's own request come in either order.
		if id := parse[map[string]any](t, must(w.serverHears.ReadString('\n')))["id"]; id != 2.0 {
			must(fmt.Fprintf(w.server, `{"jsonrpc": "2.0", "id": %q, "result": {"tools": []}}`+"\n", id))
		}
	}
	w.play(`< "id": 2, "error": {"code": -32603, "message": "what?"}`)
	s.wantHeard(t, "main", "host COMMAND: copy", "host CANCEL?: the call was not valid: what?", "host COMMAND: move", "host CANCEL?: the call was not valid: what?")
}

func TestTheProxyFollowsATaskThatItsHostHasForgotten(t *testing.T) {
	t.Parallel()
	s := up(t)
	w := s.wire(t, "main")
	w.play(callCopy, newHandle)
	w.answerOwn("tasks/get", `"result": {"taskId": "t", "status": "completed", "result": `+copied+`}`)
	w.play(`< "method": "notifications/message"`) // The host gets this, and not that answer.
	s.wantHeard(t, "main", copyAsked, copyWorking, "files DONE: copied")
}

func TestAHostThatQuitsIsNotTheServersFault(t *testing.T) {
	t.Parallel()
	s := up(t)
	signal := func(s os.Signal) func(*wire) { return func(w *wire) { _ = w.cmd.Process.Signal(s) } }
	for name, quit := range map[string]func(*wire){
		"closes":     func(w *wire) { _ = w.host.Close() },
		"terminates": signal(syscall.SIGTERM),
		"hangs up":   signal(syscall.SIGHUP),
		"dies": func(w *wire) {
			_ = w.hostOut.Close()
			must(io.WriteString(w.server, "{}\n"))
		},
	} {
		w := s.wire(t, name)
		w.play(callCopy)
		quit(w)
		s.wantHeard(t, name, copyAsked, "host CANCEL?: the host quit")
	}
	if r := s.report(); len(r.Attestations) > 0 {
		t.Errorf("it counts: %v", r.Attestations)
	}

	// What had failed before then still has.
	w := s.wire(t, "failed")
	w.play(callCopy, oldHandle, getTheTask, taskIs(`"status": "failed"`))
	_ = w.host.Close()
	s.wantHeard(t, "failed", copyAsked, copyWorking, "files FAILURE")
}

func TestTheSDKsServerAsksAndTurnsAway(t *testing.T) {
	t.Parallel()
	s := up(t)
	h := s.host(filepath.Join(bin, "keepword"), "mcp", "wrap", "--agent", "host", "--server", "files", "--", filepath.Join(bin, "mcpserver"))
	params := &mcp.CallToolParams{Name: "confirm", Arguments: map[string]string{"text": ""}}
	params.SetProgressToken("p")
	must(h.CallTool(t.Context(), params))
	h.call("write", `{"text": 1}`, "error=true")
	s.wantHeard(t, "main", "host COMMAND: confirm", "files STATUS: progress: 1 of 2, found 3 files", "files STATUS: waiting for input: Delete them?",
		"files QUERY", "host RESPONSE", "files DONE: deleted", "host COMMAND: write", "host CANCEL?: the call was not valid")
	s.wantNoFindings()
	if got := s.report().Attestations; len(got) != 1 || got[0].Verdict != events.Sound {
		t.Errorf("the attestations are %v, want one SOUND", got)
	}
}

var githubToken = "ghp_" + strings.Repeat("aB3", 12)

func TestAWrappedServersTextAndExpectations(t *testing.T) {
	t.Parallel()
	s := up(t)
	settings := writeFile(t, "settings.toml", "[expect.agent.files]\ncontains = \"copied\"\ncalled = \"unseen\"")
	call := `> "id": 1, "method": "tools/call", "params": {"name": "copy", "arguments": {"password": "hunter2", "note": "` + githubToken + `"}}`
	result := func(text string) string {
		return `< "id": 1, "result": {"content": [{"type": "text", "text": "` + text + `"}]}`
	}

	s.wire(t, "masked", "--settings", settings).play(call, result(githubToken+strings.Repeat(" word", 9000)+" copied"))
	s.wantHeard(t, "masked", `host COMMAND: copy {"password":"[masked]","note":"[masked]"}`, "files DONE: [masked] word")
	s.wire(t, "silent", "--settings", settings, "--no-content").play(call, result("hunter2 copied"), call, result("hunter2 was lost"))
	s.wantHeard(t, "silent", "host COMMAND: copy", "files DONE: copied", "host COMMAND: copy", "files DONE")
	eventually(t, "each is judged", func() bool { return len(s.report().Attestations) == 3 })
	if got := s.report().Findings; len(got) != 1 || got[0].Kind != events.FindingFalseDone || got[0].Channel != "silent" {
		t.Errorf("the findings are %v, want one false_done", got)
	}
	s.stop()
	if paths := append(filesWith(s.dir, "hunter2"), filesWith(s.dir, githubToken)...); len(paths) > 0 {
		t.Errorf("a secret is in %q", paths)
	}
}

func TestACallPastTheCallersLimitIsNoFinding(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.grant("host", "--channel", "main", "--max-open", "1")
	s.wire(t, "main").play(callCopy, strings.Replace(callCopy, `"id": 1`, `"id": 2`, 1), `< "id": 2, "result": `+copied, `< "id": 1, "result": `+copied)
	s.wantHeard(t, "main", copyAsked, "files DONE")
	if r := s.report(); len(r.Findings) > 0 || len(r.Rejected) != 1 {
		t.Errorf("findings %v; rejected %v, want one", r.Findings, r.Rejected)
	}
}
