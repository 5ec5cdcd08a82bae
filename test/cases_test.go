package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/keepword/keepword/internal/testenv"
)

const artefacts = "testdata/cases/artefacts"

// timed names the cases that need a file's clock.
var timed = []string{"expiry-is-fair", "time", "trust-decays"}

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

func auditCase(t *testing.T, _, path string, want outcome) {
	got := keepword(t, nil, "", "audit", "--json", "--artefacts", artefacts, path).want(t, 0)
	if strings.Contains(got.stdout, ": null") {
		t.Error("the report has a null")
	}
	sameOutcome(t, parse[outcome](t, got.stdout), want)
}

func TestAuditCases(t *testing.T) { eachCase(t, "testdata/cases", auditCase) }

func TestAuditRealTraces(t *testing.T) { eachCase(t, testenv.Data(t, "traces"), auditCase) }

func TestLiveCases(t *testing.T) {
	t.Parallel()
	eachCase(t, "testdata/cases", func(t *testing.T, name, path string, want outcome) {
		if slices.Contains(timed, name) {
			t.Skip("depends on time")
		}
		s := up(t)
		s.run("artefact", "put", filepath.Join(artefacts, "survey.txt")).want(t, 0)
		s.run("publish", path).want(t, 0)
		sameOutcome(t, parse[outcome](t, s.run("report", "--json").want(t, 0).stdout), want)
		s.stop()
	})
}
