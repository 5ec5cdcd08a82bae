package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
)

var nine = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func at(d time.Duration) func(*events.Message) {
	return func(m *events.Message) { m.Time = nine.Add(d) }
}

func expecting(e events.Expect) func(*events.Message) {
	return func(m *events.Message) { m.Expect = e }
}

func audited(t *testing.T, talk string, args ...string) report.Report {
	t.Helper()
	return parse[report.Report](t, keepword(t, nil, talk, append([]string{"audit", "--json", "-"}, args...)...).want(t, 0).stdout)
}

func TestAuditsExitStatus(t *testing.T) {
	t.Parallel()
	sound, flagged := lines(command("welder", "j1")), lines(msg("welder", events.WordResponse, "j1"))
	keepword(t, nil, sound, "audit", "--strict", "-").want(t, 0, "Still owed", "welder")
	keepword(t, nil, sound+flagged, "audit", "-").want(t, 0, "Wrong word", "It should have used DONE")
	keepword(t, nil, sound+flagged, "audit", "--strict", "-").want(t, 1)
	keepword(t, nil, sound+"oops\n", "audit", "--strict", "-").want(t, 1, "-:2: event:")
	keepword(t, nil, "a,b\n1,2\n", "audit", "-").want(t, 2, "no message could be read")
	keepword(t, nil, "", "audit", "-").want(t, 2, "no message could be read")
	keepword(t, nil, "", "audit").want(t, 2, "usage")
	keepword(t, nil, sound, "audit", "--now", "noon", "-").want(t, 2, "--now")
}

func TestAPageListsBadLinesInTheOrderOfTheFile(t *testing.T) {
	t.Parallel()
	page := keepword(t, nil, "oops\n"+lines(command("welder", "j1"))+"again\n", "audit", "--html", "-", "-").want(t, 0, "-:1", "-:3").stdout
	if strings.LastIndex(page, "-:1") > strings.LastIndex(page, "-:3") {
		t.Error("line 3 comes before line 1")
	}
}

func TestAFilesClock(t *testing.T) {
	t.Parallel()
	timed := command("welder", "j1", within(time.Minute), at(0))
	wantRows(t, findings(audited(t, lines(timed))))
	wantRows(t, findings(audited(t, lines(timed), "--now", "2026-03-02T09:01:00Z")))
	wantRows(t, findings(audited(t, lines(timed), "--now", "2026-03-02T09:01:01Z")), "expired welder j1")

	// Until the first time, the clock reads that time.
	untimed := command("welder", "j1", within(time.Minute))
	wantRows(t, findings(audited(t, lines(untimed, msg("a", events.WordEvent, "", at(0)), msg("welder", events.WordDone, "j1", at(time.Minute))))))
	wantRows(t, findings(audited(t, lines(untimed), "--now", "2030-01-01")))

	// A duplicate is not accepted, so it does not move the clock.
	repeat := timed
	repeat.Time = nine.Add(time.Hour)
	wantRows(t, findings(audited(t, lines(timed, repeat, msg("welder", events.WordDone, "j1")))))

	jumps := lines(timed, msg("a", events.WordEvent, "", at(-2*time.Minute)), msg("a", events.WordEvent, "", at(400*24*time.Hour)))
	keepword(t, nil, jumps, "audit", "-").want(t, 0, "-:2: time goes back by 2m", "-:3: time jumps forward by 400d")
}

func TestAuditsArtefactFolder(t *testing.T) {
	t.Parallel()
	outside := writeFile(t, "outside.txt", "x")
	folder := filepath.Join(filepath.Dir(outside), "store")
	if err := os.MkdirAll(filepath.Join(folder, "dir"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, filepath.Join(folder, "link")); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"../outside.txt", outside, "link", "dir"} {
		talk := lines(command("welder", "j1", expecting(events.Expect{Artefact: name})), msg("welder", events.WordDone, "j1"))
		wantRows(t, findings(audited(t, talk, "--artefacts", folder)), "false_done welder j1")
		r := audited(t, talk)
		wantRows(t, append(findings(r), attestations(r)...), "unverified welder j1")
	}
}

func TestAPageReplacesOnlyAPage(t *testing.T) {
	t.Parallel()
	talk := lines(command("welder", "j1"))
	log, misnamed := writeFile(t, "run.log", talk), writeFile(t, "run.html", talk)
	keepword(t, nil, talk, "audit", "--html", log, "-").want(t, 2, "not a page")
	keepword(t, nil, "", "audit", "--html", misnamed, misnamed).want(t, 2, "not a file of events")
	wantRows(t, []string{string(must(os.ReadFile(log))), string(must(os.ReadFile(misnamed)))}, talk, talk)

	page := writeFile(t, "page", "")
	for range 2 {
		keepword(t, nil, "", "audit", "--html", page, log).want(t, 0)
	}
	wantText(t, string(must(os.ReadFile(page))), "<!doctype html>")
}

func TestAMisspeltVariableIsNamed(t *testing.T) {
	t.Parallel()
	keepword(t, []string{"KEEPWORD_STAL=1m"}, lines(command("welder", "j1")), "audit", "-").want(t, 0, "KEEPWORD_STAL ", "KEEPWORD_STALL?")
}
