package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/client"
	"github.com/keepword/keepword/internal/testenv"
)

// snippets returns the blocks of docs/agents.md in a language.
func snippets(language string) (blocks []string) {
	page := string(must(os.ReadFile(filepath.Join(testenv.Root(), "docs", "agents.md"))))
	for _, rest := range strings.Split(page, "```"+language+"\n")[1:] {
		code, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, code)
	}
	return blocks
}

func snippet(language string) string { return snippets(language)[0] }

func (s *system) wantShouter() {
	s.t.Helper()
	s.run("send", "query", "hello", "--agent", "me", "--to", "shouter", "--timeout", "90s", "--wait").want(s.t, 0, "shouter RESPONSE\n  HELLO")
}

// wantCleanRecord wants commitments of these kinds and states, and nothing wrong.
func (s *system) wantCleanRecord(want ...string) {
	s.t.Helper()
	r := s.report()
	var got []string
	for _, c := range r.Commitments {
		got = append(got, string(c.Kind)+" "+string(c.State))
	}
	if !slices.Equal(got, want) || len(r.Findings)+len(r.Rejected) > 0 {
		s.t.Errorf("the record has %q, want %q; findings %v; rejected %v", got, want, r.Findings, r.Rejected)
	}
}

var sceneRecord = []string{"COMMAND DELEGATED", "COMMAND FULFILLED", "QUERY FULFILLED", "COMMAND DECLINED"}

func TestTheGoExample(t *testing.T) {
	t.Parallel()
	s := up(t)
	program := string(must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "agent", "main.go"))))
	wantText(t, strings.ReplaceAll(program, "\n\t", "\n"), snippet("go"))
	agent := start(t, nil, "agent", s.NATS)
	s.wantShouter()
	agent.stop()
}

func TestThePythonExample(t *testing.T) {
	t.Parallel()
	python, dir := testenv.Program(t, "python3"), filepath.Join(testenv.Root(), "examples", "python")
	s := up(t)
	env := append(pythonPath(), "KEEPWORD_URL="+s.URL)
	start(t, env, python, filepath.Join(dir, "keepword.py")).wait().want(t, 0,
		"kept=True, state='FULFILLED', obligor='welder', content='welded'", "two metres", "kept=False, state='DECLINED'", "2.0")
	s.wantCleanRecord(append(slices.Clone(sceneRecord), "COMMAND FULFILLED", "COMMAND FAILED")...)
	s.run("watch", "shop", "--no-follow").want(t, 0, "divide(6, b=3)", "calculator FAILURE: ZeroDivisionError")

	s.stop()
	s.up("--require-credentials")
	env = append(env, "KEEPWORD_URL="+s.URL, "KEEPWORD_TOKEN="+s.grant("shouter", "--channel", "main"))
	start(t, env, python, "-c", snippet("python"))
	s.wantShouter()

	s.stop()
	start(t, env, python, "-c", "import keepword; print(keepword.Agent('a').recorded('b')(abs)(-42))").wait().want(t, 0, "42", "did not record")
}

func TestTheHandlerInTheDocsOnACopyOfThePythonClient(t *testing.T) {
	t.Parallel()
	python := testenv.Program(t, "python3")
	s := newScenario(t, up(t), language{})
	s.channel, s.worker = events.DefaultChannel, "painter"
	s.planner = s.join(client.Config{Name: "ada"})
	copied := writeFile(t, "keepword.py", string(must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "python", "keepword.py")))))
	for _, program := range snippets("python") {
		start(t, []string{"KEEPWORD_URL=" + s.URL, "PYTHONPATH=" + filepath.Dir(copied)}, python, "-c", program)
	}
	request := s.order("Paint the gate", func(m *events.Message) {
		m.Expect = events.Expect{Called: events.Tools("mixer"), Creates: "receipts/" + m.ID}
	})
	s.run("send", "response", "green", "--agent", "ada", "--channel", "main", "--re", s.awaitContent(1, "Which colour?").CorrelationID).want(t, 0)
	s.wantOutcome(request, events.JudgementKept, events.WordDone, "painted green")
	s.wantCleanRecord("COMMAND FULFILLED", "QUERY FULFILLED", "COMMAND FULFILLED")
}

func TestTheTypeScriptExample(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(testenv.Root(), "examples", "typescript")
	s := up(t)
	run := func(file string, args ...string) *process {
		command := tsx(t, file)
		return start(t, []string{"NATS_URL=" + s.NATS}, command[0], append(command[1:], args...)...)
	}
	run(filepath.Join(dir, "keepword.ts"), s.NATS).wait().want(t, 0,
		"FULFILLED: welder no. 1 said DONE: welded", "RESPONSE: two metres", "DECLINE: I only weld steel")
	s.wantCleanRecord(sceneRecord...)

	s.stop()
	s.up("--require-credentials")
	withPassword := `NATS_URL, password: "` + s.grant("shouter", "--channel", "main") + `"`
	run(writeFile(t, "shouter.mts", strings.NewReplacer(`"keepword"`, `"`+filepath.ToSlash(dir)+`/keepword.js"`, "NATS_URL", withPassword).Replace(snippet("ts"))))
	s.wantShouter()
}
