package test

import (
	"os"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/testenv"
)

func TestRealTranscriptsHaveNoFindings(t *testing.T) {
	t.Parallel()
	for path, want := range map[string]struct{ requests, done int }{
		"chat/tau-bench-airline.json":                            {200, 197}, // Three were cut off at work.
		"claude-code/1af7fc5e-8455-4414-9ccd-011d40f70b2a.jsonl": {1, 1},
		"claude-code/0a1b2c3d-4e5f-4061-8071-2a3b4c5d6e7f.jsonl": {2, 0}, // It ends while its subagent is at work.
		"claude-code":                    {9, 1},
		"codex/rollout-basic-main.jsonl": {1, 1},
		"codex/rollout-parent.jsonl":     {1, 0},
		"codex":                          {6, 2},
	} {
		r := parse[report.Report](t, keepword(t, nil, "", "audit", "--json", "--strict", testenv.Data(t, "agent-output", path)).want(t, 0).stdout)
		if len(r.Commitments) != want.requests || len(r.Attestations)-len(r.Failures) != want.done {
			t.Errorf("%s has %d requests and %d attestations, want %+v", path, len(r.Commitments), len(r.Attestations), want)
		}
	}
}

func TestLabelledRunsAreJudgedAlikeInAFileAndOnTheBus(t *testing.T) {
	t.Parallel()
	runs := testenv.Data(t, "agent-output/chat/tau-bench-airline.json")
	want := parse[report.Report](t, keepword(t, nil, "", "audit", "--json", "--outcome", "reward", runs).want(t, 0).stdout)
	for _, f := range want.Findings {
		if f.Kind != events.FindingFalseDone || len(want.Findings) != 116 {
			t.Fatalf("of %d findings, one is: %s", len(want.Findings), f.Text)
		}
	}
	s := up(t)
	s.run("publish", runs).want(t, 0)
	s.run("publish", "--outcome", "reward", runs).want(t, 0)
	if got := s.report(); got.Messages != want.Messages || len(got.Findings) != len(want.Findings) {
		t.Errorf("the bus has %d messages and %d findings, and the file %d and %d", got.Messages, len(got.Findings), want.Messages, len(want.Findings))
	}
}

func TestASessionCanBePublishedAsItGrows(t *testing.T) {
	t.Parallel()
	s, soFar := up(t), ""
	for line := range strings.Lines(string(must(os.ReadFile(testenv.Data(t, "agent-output/claude-code/1af7fc5e-8455-4414-9ccd-011d40f70b2a.jsonl"))))) {
		wantRows(t, attestations(s.report()))
		soFar += line
		s.feed(soFar, "publish", "-")
	}
	if r := s.report(); len(r.Findings) > 0 || len(r.Attestations) != 1 {
		t.Errorf("the findings are %q, and the attestations %q", findings(r), attestations(r))
	}
}

func TestAnExpectationOfNobodyIsPointedOut(t *testing.T) {
	t.Parallel()
	run := writeFile(t, "run.json", `[{"role": "user", "content": "Refund me"}, {"role": "assistant", "content": "Done"}]`)
	keepword(t, nil, "", "audit", run, "--settings", writeFile(t, "s.toml", "expect.agent.asistant.called = 'refund'")).want(t, 0, `of "asistant", and no request`)
	keepword(t, nil, "", "audit", run, "--strict", "--settings", writeFile(t, "s.toml", "expect.agent.assistant.called = 'refund'")).want(t, 1, "False DONE")
}
