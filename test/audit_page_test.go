package test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
)

func TestAnAuditAsOnePage(t *testing.T) {
	t.Parallel()
	log := append(marked(), ledgerEntry(markup, "A held-out dilemma", true), command("smith", "hinge"), msg("smith", events.WordDone, "hinge"))
	file := writeFile(t, "run.jsonl", lines(append(log, command("smith", "lock"), msg("smith", events.WordFailure, "lock"))...)+"oops\n")
	page := keepword(t, nil, "", "audit", "--strict", "--html", "-", file).want(t, 1, "Content-Security-Policy").stdout
	wantText(t, textOf(page), "Audit of run.jsonl", "By kind", "Failed 1 smith 1", "Look at these first", "Do not believe this DONE", "content "+markup,
		"run.jsonl:10", "1 entry withheld", "Trust over time")
	for _, unwanted := range []string{"<img", "<marquee", "<script", "held-out", "<form"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	for _, link := range regexp.MustCompile(`<a [^>]*href="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		if anchor, within := strings.CutPrefix(link[1], "#"); !within || !strings.Contains(page, `id="`+anchor+`"`) {
			t.Errorf("%s leads nowhere", link[0])
		}
	}
	keepword(t, nil, "", "audit", "--html", file, file).want(t, 2, "not a file of events")
	wantText(t, string(must(os.ReadFile(file))), "oops")
}

func TestAnAuditReadsABundle(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("liar", "before", mustSay("x")), msg("liar", events.WordDone, "before"), command("router", "gate", mustSay("welded")), handoff("router", "gate", "welder"),
		command("painter", "wall"), msg("painter", events.WordDone, "wall"))
	s.report()
	since := time.Now().UTC().Format(time.RFC3339Nano)
	s.say(msg("welder", events.WordDone, "gate", saying("It will do")), command("smith", "hinge"), msg("smith", events.WordFailure, "hinge"), ledgerEntry("smith", "A held-out dilemma", true),
		msg("planner", events.WordReview, "wall", func(m *events.Message) { m.Verdict = events.Challenge }))
	live := s.report()
	key := parse[map[string]string](t, s.run("key", "show", "--json").want(t, 0).stdout)["key"]

	whole := s.run("export", "--full").want(t, 0).stdout
	read := parse[report.Report](t, keepword(t, nil, whole, "audit", "--json", "--key", key, "-").want(t, 0).stdout)
	read.AsOf = live.AsOf
	if diff := cmp.Diff(live, read, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(report.Report{}, "Trust", "Refusals", "Notes")); diff != "" || len(read.Trust) != len(live.Trust) {
		t.Errorf("the system's report (-) and its bundle's (+) differ:\n%s", diff)
	}
	if page := keepword(t, nil, whole, "audit", "--html", "-", "-").want(t, 0, "only the bundle vouches").stdout; strings.Contains(page, "held-out") {
		t.Error("the page has a holdout")
	}

	week := s.run("export", "--since", since).want(t, 0).stdout
	page := textOf(keepword(t, nil, week, "audit", "--html", "-", "--key", key, "-").want(t, 0).stdout)
	wantText(t, page, "2 DONEs in doubt", "1 failed", "0 open", "Do not believe this DONE welder", "It will do", "[not in the bundle]", "came out as recorded", "stands on a signed snapshot")
	for _, unwanted := range []string{"liar", "never spoken", "No such agent"} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page has %q", unwanted)
		}
	}
	for _, form := range []string{"--html=-", "--json", "--all"} {
		wantText(t, keepword(t, nil, strings.Replace(week, "It will do", "It is fine", 1), "audit", form, "-").want(t, 1).stdout, "THE RECORD DOES NOT HOLD")
	}
	keepword(t, nil, week, "audit", "--rules", "1", "-").want(t, 2, "--rules is not for a bundle")
	s.feed(week, "publish", "-").want(t, 2, "it is a bundle")
}
