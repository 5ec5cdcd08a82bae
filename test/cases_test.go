package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/audit"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/testenv"
	"github.com/keepword/keepword/internal/text/screen"
)

const artefacts = "testdata/cases/artefacts"

// timed names the cases that need a file's clock. TestTimedCases in bus/stage runs them with a clock that it controls.
var timed = []string{
	"expiry-is-fair", "time", "trust-decays",
	"an-old-reply-closes-nothing", "heartbeats-are-not-progress", "no-way-round", "orphans", "the-requester-reassigns",
	"the-requesters-own-fault", "waiting-is-not-silence",
}

// casesOf has the folder of each version's cases.
var casesOf = map[events.Rules]string{events.Rules1: "testdata/cases", events.Rules2: "testdata/cases/rules-2"}

// eachCase runs check on each conversation in dir, with the report it must give.
func eachCase(t *testing.T, dir string, check func(t *testing.T, name, path string, want outcome)) {
	paths := must(filepath.Glob(filepath.Join(dir, "*.jsonl")))
	if len(paths) == 0 {
		t.Fatalf("no cases in %s", dir)
	}
	for _, path := range paths {
		stem := strings.TrimSuffix(path, ".jsonl")
		t.Run(filepath.Base(stem), func(t *testing.T) {
			t.Parallel()
			check(t, filepath.Base(stem), path, parse[outcome](t, string(must(os.ReadFile(stem+".expected.json")))))
		})
	}
}

// auditCase judges a case in this process, and reads the report as a program would.
func auditCase(t *testing.T, rules events.Rules, path string, want outcome) {
	present := time.Now()
	reportOf := func(onlyReport bool) string {
		text := must(os.Open(path))
		defer text.Close()
		file := must(eventfile.Open(path, text, rules))
		judged := must(audit.Run(t.Context(), eventfile.Merge(file), audit.Options{
			Rules: rules, Settings: events.DefaultSettings(), Present: present, Artefacts: os.DirFS(artefacts), OnlyReport: onlyReport, Warn: func(string) {},
		}))
		var got strings.Builder
		if err := screen.JSON(&got, must(judged.Report(t.Context(), report.Whole))); err != nil || strings.Contains(got.String(), ": null") {
			t.Errorf("the report has a null, or cannot be written: %v", err)
		}
		return got.String()
	}
	got := reportOf(true)
	sameOutcome(t, parse[outcome](t, got), want)
	if got != reportOf(false) {
		t.Error("an audit that keeps every table gives another report")
	}
}

func TestAuditCases(t *testing.T) {
	for rules, dir := range casesOf {
		eachCase(t, dir, func(t *testing.T, _, path string, want outcome) { auditCase(t, rules, path, want) })
	}
}

func TestAuditRealTraces(t *testing.T) {
	eachCase(t, testenv.Data(t, "traces"), func(t *testing.T, _, path string, want outcome) { auditCase(t, events.Rules1, path, want) })
}

func TestLiveCases(t *testing.T) {
	t.Parallel()
	for rules, dir := range casesOf {
		eachCase(t, dir, func(t *testing.T, name, path string, want outcome) {
			if slices.Contains(timed, name) {
				return
			}
			s := up(t, "--rules", rules.String())
			s.run("artefact", "put", filepath.Join(artefacts, "survey.txt")).want(t, 0)
			s.run("publish", path).want(t, 0)
			sameOutcome(t, parse[outcome](t, s.run("report", "--json").want(t, 0).stdout), want)
			if rules == events.Rules2 {
				s.run("replay").want(t, 0)
			}
			s.stop()
		})
	}
}

func TestTheCommandAuditsACase(t *testing.T) {
	t.Parallel()
	const stem = "testdata/cases/evidence-against"
	got := keepword(t, nil, "", "audit", "--json", "--rules", "1", "--artefacts", artefacts, stem+".jsonl").want(t, 0, `"rules": 1`)
	sameOutcome(t, parse[outcome](t, got.stdout), parse[outcome](t, string(must(os.ReadFile(stem+".expected.json")))))
}
