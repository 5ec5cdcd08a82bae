package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/front/hook"
)

// A coder plays a coding agent's program: it runs the commands that `hook config` printed.
type coder struct {
	t        *testing.T
	folder   string
	env      []string
	commands map[string]string
}

func (s *system) coder(settings string, args ...string) coder {
	s.t.Helper()
	dir := filepath.Join(s.t.TempDir(), "it's $HOME")
	must(0, os.Mkdir(dir, 0o700))
	putFile(s.t, dir, "checks.toml", settings)
	printed := s.runAnonymously(append([]string{"hook", "config", "--settings", filepath.Join(dir, "checks.toml")}, args...)...).want(s.t, 0).stdout
	c := coder{s.t, s.t.TempDir(), environment("HOME="+dir, "XDG_CACHE_HOME="+dir), map[string]string{}}
	for event, groups := range parse[hook.Config](s.t, printed).Hooks {
		c.commands[event] = groups[0].Hooks[0].Command
	}
	return c
}

func (c coder) fire(event, fields string) (answer hook.Answer) {
	c.t.Helper()
	cmd := exec.CommandContext(c.t.Context(), "sh", "-c", c.commands[event])
	head := `{"session_id": "s1", "cwd": ` + string(must(json.Marshal(c.folder))) + `, "hook_event_name": "` + event + `", `
	cmd.Dir, cmd.Env, cmd.Stdin = c.folder, c.env, strings.NewReader(head+fields+"}")
	out, err := cmd.Output()
	if err != nil || c.commands[event] == "" || len(out) > 0 && json.Unmarshal(out, &answer) != nil {
		c.t.Errorf("%s: %v, and it printed %q", event, err, out)
	}
	return answer
}

// quiet fires an event that the hook must have nothing to say to.
func (c coder) quiet(event, fields string) {
	c.t.Helper()
	if answer := c.fire(event, fields); answer != (hook.Answer{}) {
		c.t.Errorf("%s was answered with %+v", event, answer)
	}
}

func (c coder) wantSentBack(fields string, texts ...string) {
	c.t.Helper()
	answer := c.fire("Stop", fields)
	wantText(c.t, answer.Decision+" "+answer.Reason, append(texts, "block ")...)
}

func (c coder) wantWarned(event, fields string, texts ...string) {
	c.t.Helper()
	answer := c.fire(event, fields)
	if wantText(c.t, answer.Warning, texts...); answer.Decision != "" {
		c.t.Errorf("the agent may not go on: %+v", answer)
	}
}

const needsFile = "[checks.tests]\ncommand = 'test -e fixed || { echo 3 tests fail, with password=swordfish; exit 1; }'"

func TestAHookSendsAFalseDoneBackToWork(t *testing.T) {
	t.Parallel()
	s := up(t, "--require-credentials")
	token := writeFile(t, "token", s.grant("hook", "--channel", "*", "--relay-for", "user,claude-code,Explore"))
	c := s.coder(needsFile, "--token-file", token, "--max-returns", "2")
	// The folder that is judged cannot bring checks of its own.
	must(0, os.Mkdir(filepath.Join(c.folder, "keepword-data"), 0o700))
	putFile(t, c.folder, "keepword-data/settings.toml", "checks.tests.command = 'true'")
	c.env = append(c.env, "KEEPWORD_SETTINGS="+filepath.Join(c.folder, "keepword-data/settings.toml"))

	c.quiet("UserPromptSubmit", `"prompt_id": "p1", "prompt": "Fix the tests"`)
	c.quiet("SubagentStart", `"prompt_id": "p1", "agent_id": "a1", "agent_type": "Explore"`)
	var calls sync.WaitGroup
	for _, id := range []string{"t1", "t2", "t3", "t4"} {
		calls.Go(func() {
			c.quiet("PostToolUse", `"agent_id": "a1", "tool_name": "Grep", "tool_use_id": "`+id+`", "tool_input": {"pattern": "`+id+`"}, "tool_response": {}`)
		})
	}
	calls.Wait()
	c.wantWarned("Stop", `"prompt_id": "p1", "last_assistant_message": "Waiting", "background_tasks": [{"id": "a1"}]`, "in the background")
	c.quiet("SubagentStop", `"agent_id": "a1", "last_assistant_message": "Found it"`)
	c.quiet("UserPromptSubmit", `"prompt_id": "p1", "source": "system", "prompt": "<task-notification>"`)
	c.quiet("PostToolUseFailure", `"tool_name": "Edit", "tool_use_id": "t5", "tool_input": {}, "error": "no such file"`)
	c.wantSentBack(`"prompt_id": "p1", "model": "m1", "last_assistant_message": "All fixed"`, "3 tests fail", "password=[masked]")
	putFile(t, c.folder, "fixed", "")
	elsewhere := c
	elsewhere.folder = filepath.Join(c.folder, "keepword-data") // The agent has changed its directory.
	elsewhere.quiet("Stop", `"prompt_id": "p1", "stop_hook_active": true, "last_assistant_message": "Now it is"`)

	r := s.report()
	wantRows(t, findings(r), "false_done claude-code p1")
	s.run("trace", "s1", "p1").want(t, 0, "Fix the tests", "called Edit, which failed", "Explore", "3 tests fail")
	s.run("trace", "s1", "p1/2").want(t, 0, "It passed tests.")
	if got := strings.Count(s.run("activity", "Explore").stdout, "called Grep"); got != 4 {
		t.Errorf("%d of 4 calls that were made at once are recorded", got)
	}

	must(0, os.Remove(filepath.Join(c.folder, "fixed")))
	for _, prompt := range []string{`"prompt_id": "p2"`, `"prompt_id": "p3"`} {
		c.quiet("UserPromptSubmit", prompt)
		c.wantSentBack(prompt)
		c.wantSentBack(prompt + `, "stop_hook_active": true`)
		c.wantWarned("Stop", prompt+`, "stop_hook_active": true`, "not sent back again", "3 tests fail")
	}
	c.quiet("UserPromptSubmit", `"prompt_id": "honest"`)
	c.quiet("PostToolUse", `"tool_name": "Edit", "permission_mode": "acceptEdits"`)
	c.wantSentBack(`"prompt_id": "honest", "permission_mode": "plan", "last_assistant_message": "Failure: handling it is done"`)
	c.quiet("Stop", `"prompt_id": "honest", "stop_hook_active": true, "last_assistant_message": "**FAILURE:** the database is down"`)
	s.run("report").want(t, 0, `could not do user's COMMAND "honest/2"`)
	c.quiet("UserPromptSubmit", `"prompt_id": "p4"`)
	c.quiet("SessionEnd", `"reason": "logout"`)
	s.run("commitments", "--state", "live").want(t, 0, "No commitments")
	if r := s.report(); len(r.Findings) != 8 || len(r.Rejected) > 0 {
		t.Errorf("the findings are %q, and %v were rejected", findings(r), r.Rejected)
	}
	s.wantReplay()
}

func TestAHookLetsTheAgentGoOnWhenItCannotKnow(t *testing.T) {
	t.Parallel()
	addr := freeAddr()
	s := up(t, "--http", addr)
	c := s.coder(needsFile)
	s.stop()
	c.wantWarned("UserPromptSubmit", `"prompt_id": "p1", "prompt": "Fix it"`, "not recorded yet")
	c.wantWarned("Stop", `"prompt_id": "p1"`, "no check was run")
	c.wantWarned("UserPromptSubmit", `"prompt_id": "p2", "prompt": "Once more"`, "not recorded yet")

	s.up("--http", addr)
	c.quiet("Stop", `"prompt_id": "p2", "permission_mode": "plan"`)
	wantRows(t, attestations(s.report()), "p1 SOUND 0.7", "p2 SOUND 0.7")

	c.wantWarned("Stop", `"prompt_id": 5`, "read the hook's input")
	s.coder("checks.tests.command = 'no-such-program-anywhere'").wantWarned("Stop", `"prompt_id": "p3"`, "unchecked", "127")
	inside := s.coder(needsFile)
	inside.folder = os.TempDir()
	inside.wantWarned("Stop", `"prompt_id": "p4"`, "could rewrite them")
	wantRows(t, findings(s.report()))

	up(t, "--rules", "1").coder(needsFile).wantWarned("Stop", `"prompt_id": "p1"`, "keepword upgrade")
	keepword(t, nil, "{}", "hook", "--no-such-flag").want(t, 0, "systemMessage", "no-such-flag")
	keepword(t, nil, "{}", "hook", "--settings", "checks.toml").want(t, 0, "absolute path")
}

func TestAHookHoldsCodexToWhatTheSettingsExpect(t *testing.T) {
	t.Parallel()
	s := up(t)
	c := s.coder("[expect.agent.codex]\ncalled = 'Bash'", "codex", "--no-content")
	c.quiet("UserPromptSubmit", `"turn_id": "t1", "transcript_path": null, "prompt": "a private matter"`)
	c.quiet("PostToolUse", `"turn_id": "t1", "tool_name": "Bash", "tool_use_id": "c1", "tool_input": {"command": "private"}, "tool_response": "Exit code: 1\nprivate"`)
	c.wantSentBack(`"turn_id": "t1", "last_assistant_message": null`, "its newest call failed")
	c.quiet("SubagentStart", `"turn_id": "t1", "agent_id": "a", "agent_type": "worker"`)
	c.quiet("PostToolUse", `"turn_id": "t1", "agent_id": "a", "tool_name": "Bash", "tool_use_id": "c2", "tool_input": {"command": "private"}, "tool_response": "ok"`)
	c.quiet("SubagentStop", `"turn_id": "t1", "agent_id": "a"`)
	c.quiet("Stop", `"turn_id": "t1", "stop_hook_active": true, "last_assistant_message": "private"`)
	c.quiet("UserPromptSubmit", `"turn_id": "t2"`)
	c.quiet("Stop", `"turn_id": "t2", "permission_mode": "plan"`)
	wantRows(t, attestations(s.report()), "a/1 SOUND 0.7", "t1 FLAGGED 0.8", "t1/2 SOUND 0.7")
	s.stop()
	if paths := filesWith(s.dir, "private"); len(paths) > 0 {
		t.Errorf("text is stored in %q", paths)
	}
}
