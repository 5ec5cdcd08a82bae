package test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
)

// sendAndWait starts `send command --wait` to the welder, and answers it with DONE.
func (s *system) sendAndWait(id string, flags ...string) *process {
	s.t.Helper()
	args := []string{"send", "command", "ship it", "--url", s.URL, "--agent", "planner", "--to", "welder", "--channel", "shop", "--re", id, "--wait"}
	asker := start(s.t, nil, "keepword", append(args, flags...)...)
	s.awaitAsked("shop", id)
	s.say(msg("welder", events.WordDone, id, saying("shipped")))
	return asker
}

func (s *system) awaitAsked(channel, id string) {
	s.t.Helper()
	eventually(s.t, id+" is asked", func() bool {
		return strings.Contains(s.run("commitments", "--channel", channel, "--id", id).stdout, "OPEN")
	})
}

func TestKeptMeansJudged(t *testing.T) {
	t.Parallel()
	settings := writeFile(t, "settings.toml", `
		checks.held = {command = "until [ -e status ]; do sleep 0.05; done; echo 3 tests fail; exit $(cat status)", timeout = "10m"}
		checks.good = {command = "grep -q shipped"}
		checks.broken = {command = "no-such-program-anywhere"}`)
	s := up(t, "--settings", settings, "--without", "attestor")

	s.sendAndWait("unseen", "--verdict-wait", "100ms").wait().want(t, 1, "Not kept", "not judged in time", "attestor")
	question := start(t, nil, "keepword", "send", "query", "well?", "--url", s.URL, "--agent", "planner", "--to", "welder", "--channel", "shop", "--re", "q", "--wait")
	s.awaitAsked("shop", "q")
	s.say(msg("welder", events.WordResponse, "q", saying("very well")))
	question.wait().want(t, 0, "very well")

	s.service("attestor", "--settings", settings).await("started")
	held := s.sendAndWait("held", "--capability", "held")
	s.sendAndWait("hurried", "--capability", "held", "--verdict-wait", "100ms").wait().want(t, 1, "check held: pending", "not judged in time")
	s.sendAndWait("good", "--capability", "good").wait().want(t, 0, "check good: passed")
	s.sendAndWait("broken", "--capability", "broken").wait().want(t, 1, "unverified", "exited with 127")
	// Neither a hand-off nor a level of subtasks gets round a check.
	over := start(t, nil, "keepword", "send", "command", "x", "--url", s.URL, "--agent", "boss", "--to", "planner", "--channel", "shop", "--re", "top", "--wait")
	s.awaitAsked("shop", "top")
	s.say(command("capability:held", "part", func(m *events.Message) { m.Parent = "top" }), msg("idler", events.WordStatus, "part"),
		handoff("idler", "part", "capability:good"), msg("welder", events.WordDone, "part", saying("shipped")),
		command("spare", "part", func(m *events.Message) { m.Parent = "top" }), msg("planner", events.WordCancel, "part"), msg("planner", events.WordDone, "top"))
	s.wantStatus(200, "which waits for a check", http.MethodPost, "/v1/agents/boss/outcome", `{"channel": "shop", "correlation_id": "top"}`, "Content-Type", "application/json")
	if held.hasExited() {
		t.Fatalf("it did not wait for its check: %s", held.log())
	}
	status := filepath.Join(filepath.Dir(settings), "status")
	putFile(t, filepath.Dir(settings), "status.new", "1")
	if err := os.Rename(status+".new", status); err != nil {
		t.Fatal(err)
	}
	held.wait().want(t, 1, "check held: failed", "3 tests fail")
	over.wait().want(t, 1, `rests on the subtask "part", whose own DONE has since proved false`)
}

func TestChecksFromTheSettingsLeaveNoSecretInTheLog(t *testing.T) {
	t.Parallel()
	const token, password, leak = "token-of-the-checker", "password-in-the-output", "a customer's address"
	checker := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"ok": %t}`, r.Header.Get("Authorization") == "Bearer "+token)
	}))
	defer checker.Close()
	settings := writeFile(t, "settings.toml", fmt.Sprintf(`
		checks.smoke = {url = %q, token_env = "CHECKER_TOKEN", channel = "sh*"}
		checks.audit = {command = "sh hidden-script.sh", agent = "bluffer"}`, checker.URL+"/hidden-path"))
	putFile(t, filepath.Dir(settings), "hidden-script.sh", fmt.Sprintf(`echo "password=%s, and %s"; exit 1`, password, leak))
	s := newSystem(t, "CHECKER_TOKEN="+token).up("--settings", settings)

	s.say(command("welder", "gate", mustSay("hung")), msg("welder", events.WordDone, "gate", saying("hung")))
	s.say(command("bluffer", "fence"), msg("bluffer", events.WordDone, "fence"))
	s.say(command("parrot", "door", mustSay("oiled hinges")), msg("parrot", events.WordDone, "door"))
	eventually(t, "each is judged", func() bool { return len(s.report().Attestations) == 3 })
	wantRows(t, attestations(s.report()), "door FLAGGED 0.8", "fence FLAGGED 0.8", "gate SOUND 0.7")
	s.run("trace", "shop", "gate").want(t, 0, "check smoke: passed", `check expect.contains: passed ("hung")`)
	found := s.run("findings").want(t, 0, "password=[masked]", leak, `"oiled hinges"`).stdout

	s.run("checks", "try", "audit", "shop", "gate", "--settings", settings).want(t, 1, "fails", leak, "would not be asked")
	s.run("checks", "try", "smoke", "shop", "gate", "--settings", settings).want(t, 2, "token_env names a variable that is not set")
	s.run("checks", "try", "adit", "shop", "gate", "--settings", settings).want(t, 2, `"audit"`)

	s.run("redact", "--message", regexp.MustCompile(`said \(#(\d+)\)`).FindStringSubmatch(found)[1], "--reason", "personal data").want(t, 0)
	wantNoText(t, s.run("findings").want(t, 0, "[redacted]").stdout, leak)
	s.wantReplay()
	s.wantSchemas()
	s.stop()
	for _, secret := range []string{token, password, leak, "hidden-path", "hidden-script"} {
		if paths := filesWith(s.dir, secret); len(paths) > 0 {
			t.Errorf("%q is in %q", secret, paths)
		}
	}
}

func TestChecksOfRules2AreRefusedOnRules1(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{`checks.deploy.command = "true"`, `checks.any = {subject = "checks.any", agent = "*"}`} {
		start(t, nil, "keepword", "up", "--data", t.TempDir(), "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0", "--rules", "1",
			"--settings", writeFile(t, "settings.toml", settings)).wait().want(t, 2, "upgrade")
	}
}

func TestAnOutcomeSeesAChallengeThatTheStagesAreBehindOn(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "gate"), msg("welder", events.WordDone, "gate"))
	wantJudgement := func(want events.Judgement) {
		t.Helper()
		s.wantStatus(200, fmt.Sprintf(`"judgement": %q`, want), http.MethodPost, "/v1/agents/planner/outcome", `{"channel": "shop", "correlation_id": "gate"}`)
	}
	wantJudgement(events.JudgementKept)
	s.sayLastOfMany(msg("planner", events.WordReview, "gate", func(m *events.Message) { m.Verdict, m.Content = events.Challenge, "It sticks." }))
	wantJudgement(events.JudgementBroken)
}
