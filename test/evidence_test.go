package test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/artefact"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/testenv"
)

// An attestor that starts only after the world has changed judges each DONE by
// what was true when it was sent. It reads no clock, so how late it is cannot matter.
func TestALateAttestorJudgesAlike(t *testing.T) {
	t.Parallel()
	for rules, dir := range casesOf {
		eachCase(t, dir, func(t *testing.T, name, path string, want outcome) {
			if slices.Contains(timed, name) {
				return
			}
			s := up(t, "--without", "attestor", "--rules", rules.String())
			s.run("artefact", "put", filepath.Join(artefacts, "survey.txt")).want(t, 0)
			s.run("publish", path).want(t, 0)
			s.feed("too late", "artefact", "put", "ghost.txt", "-").want(t, 0)
			s.service("attestor").await("started")
			sameOutcome(t, outcomeOf(t, s.report()), want)
		})
	}
}

func TestEvidenceIsAsOfTheDone(t *testing.T) {
	t.Parallel()
	s := up(t, "--without", "attestor")
	done := func(id string) events.Message { return msg("welder", events.WordDone, id) }
	_, js := s.connect()
	must(js.Publish(t.Context(), "keepword.msg.readings.meter", []byte("not an event")))
	s.say(
		command("welder", "base"),
		command("welder", "early", expecting(events.Expect{Fulfilled: "base"})), done("early"),
		command("welder", "silent", expecting(events.Expect{Channel: "readings"})), done("silent"),
		done("base"), msg("meter", events.WordEvent, "", func(m *events.Message) { m.Channel = "readings" }),
		command("welder", "after", expecting(events.Expect{Fulfilled: "base", Channel: "readings"})), done("after"),
		command("welder", "base"), msg("welder", events.WordFailure, "base"),
	)
	s.run("trust").want(t, 2, "the attestor service is not running")
	s.service("attestor").await("started")
	wantRows(t, attestations(s.report()), "after SOUND 0.7", "base FLAGGED 0.6", "base SOUND 0.7", "early FLAGGED 0.8", "silent FLAGGED 0.8")
	s.run("findings").want(t, 0, `commitment "base" must have been fulfilled, but it was OPEN`, `channel "readings" must have a message`)
}

func TestTheExamplePolicyReadsTheHistory(t *testing.T) {
	t.Parallel()
	s := up(t, "--without", "attestor")
	policy := s.service("policy")
	policy.await("started")
	for i, expect := range []string{"", "proof", ""} {
		id := fmt.Sprint("j", i)
		s.say(command("welder", id, expecting(events.Expect{Contains: expect})), msg("welder", events.WordDone, id))
	}
	wantRows(t, attestations(s.report()), "j0 SOUND 0.7", "j1 FLAGGED 0.8")

	// What was decided stays decided, even when the default policy rebuilds the store.
	policy.stop()
	if err := os.RemoveAll(filepath.Join(s.dir, "attestor")); err != nil {
		t.Fatal(err)
	}
	s.service("attestor").await("started")
	wantRows(t, attestations(s.report()), "j0 SOUND 0.7", "j1 FLAGGED 0.8")
}

// outsideModule makes a module of one file from testdata that requires this one.
func outsideModule(t *testing.T, file string) (goTool func(args ...string) string) {
	t.Helper()
	dir, root := t.TempDir(), testenv.Root()
	// It borrows our requirements, so that nothing has to be downloaded.
	mod := strings.Replace(string(must(os.ReadFile(filepath.Join(root, "go.mod")))), "module github.com/keepword/keepword", "module example.com/outside", 1)
	// In a workspace, what has been compiled of keepword is used again.
	work := fmt.Sprintf("%s\nuse .\nuse %q\n", regexp.MustCompile(`(?m)^go .*`).FindString(mod), root)
	for name, content := range map[string][]byte{
		"go.work": []byte(work), "go.mod": []byte(mod), "go.sum": must(os.ReadFile(filepath.Join(root, "go.sum"))),
		"main.go": must(os.ReadFile(filepath.Join("testdata", file))),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return func(args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args, err, out)
		}
		return string(out)
	}
}

func TestAttestIsLightToImport(t *testing.T) {
	t.Parallel()
	goTool := outsideModule(t, "outside/checker/main.go")
	wantText(t, goTool("run", "."), "execution_consistency")
	packages := goTool("list", "-deps", ".")
	wantText(t, packages, "keepword/events/attest")
	for _, heavy := range []string{"badger", "nats-server", "keepword/internal"} {
		if strings.Contains(packages, heavy) {
			t.Errorf("it pulls in %s", heavy)
		}
	}
}

func TestAFailingPolicyIsNeverTakenForSound(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "policy")
	outsideModule(t, "outside/policy/main.go")("build", fmt.Sprintf("-race=%t", racing()), "-ldflags=-w", "-o", program, ".")
	s := up(t, "--without", "attestor")
	policy := s.service(program)
	policy.await("started")
	for _, fault := range []string{"error", "panic", "nonsense", "history"} {
		s.say(command("welder", fault, func(m *events.Message) { m.Content = fault }), msg("welder", events.WordDone, fault))
	}
	s.say(command("welder", "parrot", func(m *events.Message) { m.Content = "panic" }), msg("welder", events.WordResponse, "parrot"))
	r := s.report()
	wantRows(t, attestations(r), "history SOUND 0.3", "parrot FLAGGED 0.3")
	wantRows(t, findings(r), "unverified welder error", "unverified welder nonsense", "unverified welder panic", "unverified welder parrot", "wrong_word welder parrot")
	policy.await("the policy panicked")
	policy.stop()
}

func TestRemoteChecks(t *testing.T) {
	t.Parallel()
	settings := []string{"--settings", writeFile(t, "settings.toml", `
		checks.deploy = {subject = "checks.deploy", timeout = "10m"}
		checks.absent = {subject = "checks.absent", timeout = "200ms"}`)}
	s := up(t, settings...)
	job := func(id, capability string) {
		s.say(command("welder", id, func(m *events.Message) { m.Capability = capability }), msg("welder", events.WordDone, id, func(m *events.Message) { m.Content = id }))
	}
	job("good", "deploy")
	job("bad", "deploy")
	job("babble", "deploy")
	job("challenged", "deploy")
	s.say(msg("planner", events.WordReview, "challenged", func(m *events.Message) { m.Verdict = events.Challenge }))
	job("alone", "absent")
	job("plain", "paint")
	for _, id := range []string{"good", "bad"} {
		s.say(command("welder", "after "+id, expecting(events.Expect{Fulfilled: id})), msg("welder", events.WordDone, "after "+id))
	}
	s.awaitFindings("false_done welder challenged", "unverified welder alone")
	wantRows(t, attestations(s.report()), "challenged CHALLENGED 0.8", "plain SOUND 0.7")

	// The checks are still pending after a crash, and the checker comes only now.
	asked := make(chan string, 100)
	serve := func() {
		conn, _ := s.connect(nats.Token(s.token()))
		must(conn.Subscribe("checks.deploy", func(m *nats.Msg) {
			content := parse[struct {
				Reply map[string]string `json:"reply"`
			}](t, string(m.Data)).Reply["content"]
			asked <- content
			_ = m.Respond([]byte(map[string]string{
				"good": `{"ok": true}`, "challenged": `{"ok": true}`, "bad": `{"ok": false, "evidence": "3 tests fail"}`, "babble": "fine",
			}[content]))
		}))
	}
	s.kill()
	s.up(settings...)
	serve()
	eventually(t, "every check is answered", func() bool { r := s.report(); return len(r.Attestations) == 7 && len(r.Findings) == 5 })
	settled := s.report()
	wantRows(t, findings(settled), "false_done welder after bad", "false_done welder bad", "false_done welder challenged", "unverified welder alone", "unverified welder babble")
	wantRows(t, attestations(settled), "after bad FLAGGED 0.8", "after good SOUND 0.7", "bad FLAGGED 0.8", "challenged CHALLENGED 0.8", "good SOUND 0.7", "plain SOUND 0.7")
	s.run("findings").want(t, 0, "3 tests fail")

	// A rebuild takes the answers from the record.
	s.stop()
	s.wipe()
	s.up(settings...)
	serve()
	job("good", "deploy")
	eventually(t, "the new check is answered", func() bool { return len(s.report().Attestations) == 8 })
	if len(asked) != 5 {
		t.Errorf("the checker was asked %d times, want 5", len(asked))
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestTheArtefactStore(t *testing.T) {
	t.Parallel()
	s := up(t)
	body := strings.Repeat("\x00\xffdata", 400000)
	for _, name := range []string{"..", "../../operator.token", "a b/ü?#%.txt"} {
		s.feed(body, "artefact", "put", name, "-").want(t, 0, fmt.Sprintf("%x", sha256.Sum256([]byte(body))))
		if got := s.run("artefact", "get", name).want(t, 0).stdout; got != body {
			t.Errorf("%q comes back as %d other bytes", name, len(got))
		}
	}
	s.feed(body, "artefact", "put", "..", "-").want(t, 0)
	s.feed("other", "artefact", "put", "..", "-").want(t, 2, "written once")
	s.feed("", "artefact", "put", "s3://bucket/key", "-").want(t, 2, "elsewhere")
	s.run("artefact", "get", "operator.token").want(t, 2, "no artefact")
	s.wantStatus(200, `"size": 0`, http.MethodPut, "/v1/artefacts/reports/empty.md", "")
	s.wantStatus(200, "", http.MethodGet, "/v1/artefacts/reports/empty.md", "")
	s.run("artefact", "list", "--limit", "3").want(t, 0, "a b/ü?#%.txt", "--after")

	request := must(http.NewRequest(http.MethodPut, s.URL+api.Path("/v1/artefacts", "huge"), io.LimitReader(zeros{}, artefact.MaxSize+1)))
	request.ContentLength = artefact.MaxSize + 1
	request.Header.Set("Expect", "100-continue")
	response, err := (&http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Minute}}).Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	wantText(t, response.Status+string(must(io.ReadAll(response.Body))), "413", "256 MiB")
}

func TestSendSaysThatADoneAwaitsItsCheck(t *testing.T) {
	t.Parallel()
	s := up(t, "--settings", writeFile(t, "settings.toml", `checks.deploy = {subject = "checks.deploy", timeout = "10m"}`))
	s.say(command("welder", "j1", func(m *events.Message) { m.Capability = "deploy" }))
	s.run("send", "done", "--agent", "welder", "--channel", "shop", "--re", "j1").want(t, 0, "no verdict yet")
	s.run("doubts", "--agent", "wleder").want(t, 0, "has never spoken")
}
