package test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/doubt"
)

// welds returns twelve easy runs, one that laboured, and one that is checked.
func welds() (all []events.Message) {
	torch := func(ok bool) func(*events.Message) {
		return func(m *events.Message) {
			m.Tool = &events.ToolCall{Name: "torch", OK: ok, Arguments: []byte(`{"gas":"on"}`)}
		}
	}
	for i := range 12 {
		id := fmt.Sprint("easy-", i)
		all = append(all, command("welder", id, saying("Weld it")), msg("welder", events.WordStatus, id, torch(true)), msg("welder", events.WordDone, id, saying("Welded")))
	}
	all = append(all, command("welder", "hard", saying("Weld the \x1b[2Jgate")), msg("welder", events.WordStatus, "hard", saying(strings.Repeat("It will not hold. ", 50))))
	for range 3 {
		all = append(all, msg("welder", events.WordStatus, "hard", torch(false)))
	}
	return append(all,
		msg("welder", events.WordQuery, "help", saying("Is there gas?"), func(m *events.Message) { m.Target, m.Parent = "store", "hard" }), msg("store", events.WordResponse, "help"),
		msg("planner", events.WordEvent, "hard", saying("The big one")), msg("planner", events.WordEvent, "other", saying("Lunch")),
		msg("welder", events.WordDone, "hard", saying("All is well")), msg("planner", events.WordEvent, "hard", saying("It fell off")),
		command("welder", "checked", mustSay("hung")), msg("welder", events.WordDone, "checked", saying("hung")))
}

func (s *system) doubts(args ...string) api.Doubts {
	s.t.Helper()
	return parse[api.Doubts](s.t, s.run(append([]string{"doubts", "--json"}, args...)...).want(s.t, 0).stdout)
}

func TestDoubtIsAlikeInAFileAndOnTheBusAndForgetsWhatIsRedacted(t *testing.T) {
	t.Parallel()
	s, talk := up(t), writeFile(t, "talk.jsonl", lines(welds()...))
	s.run("publish", talk).want(t, 0)
	want := parse[report.Report](t, keepword(t, nil, "", "audit", "--json", "--doubts", talk).want(t, 0).stdout).Doubts
	before, got := s.report(), s.doubts()
	if diff := cmp.Diff(want, got.Rows, cmpopts.IgnoreFields(doubt.Done{}, "Commitment", "Time")); diff != "" || len(want) != 13 || want[0].CorrelationID != "hard" {
		t.Fatalf("the file has %+v, and the bus differs:\n%s", want, diff)
	}
	s.run("doubts", "--limit", "1").want(t, 0, "3 of its tool calls failed", "first 1 of 13 DONEs", "not known")
	wantNoText(t, keepword(t, nil, "", "audit", "--json", talk).stdout, "doubt")
	if in := s.doubts("--channel", "shop"); len(in.Drawn) > 0 || len(got.Drawn) != 13 {
		t.Errorf("%d are drawn from one channel, and %d from all", len(in.Drawn), len(got.Drawn))
	}
	if after := s.report(); after.Messages != before.Messages || len(after.Findings) > 0 || len(after.Attestations) != len(before.Attestations) {
		t.Error("doubt has left something on the record")
	}

	s.run("redact", "--message", fmt.Sprint(got.Rows[0].Commitment+1), "--reason", "private").want(t, 0)
	if now := s.doubts().Rows[0]; slices.Equal(now.Reasons, got.Rows[0].Reasons) {
		t.Errorf("it still counts the redacted text: %q", now.Reasons)
	}
}

func TestAPersonReviewsTheQueue(t *testing.T) {
	t.Parallel()
	s := up(t, "--require-credentials")
	s.feed(lines(welds()...), "publish", "-").want(t, 0)
	s.wantStatus(403, "", http.MethodGet, "/v1/doubts", "", "Authorization", "Bearer "+s.grant("welder", "--channel", "*"))
	ada := []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_TOKEN=" + s.grant("ada", "--person", "--channel", "*")}

	shown := keepword(t, ada, "x c\ne s e q e", "review", "--agent", "ada").want(t, 0,
		`1. welder's DONE for "hard"`, `Weld the \x1b[2Jgate`, `called torch { "gas": "on" }`, "FAILED", "asked store: Is there gas?", "planner added: The big one", "Afterwards\n  planner added: It fell off", "All is well",
		"You endorsed 2, challenged 1 and skipped 1.", "about 7% of its DONEs are false (7-", "from 1 drawn at random").stdout
	wantNoText(t, shown, "Lunch")
	wantOnce(t, shown, "It was drawn at random")
	var reviews []string
	for _, a := range s.report().Attestations {
		if a.Reviewer == "ada" {
			reviews = append(reviews, fmt.Sprint(a.Verdict, " ", a.Drawn))
		}
	}
	if !slices.Equal(reviews, []string{"CHALLENGED false", "ENDORSED true", "ENDORSED false"}) {
		t.Errorf("the reviews are %q", reviews)
	}
	s.run("trust").want(t, 0, "from 1 drawn at random")

	// A REVIEW of an id that was used again would be about the later work.
	s.feed(lines(command("painter", "twice"), msg("painter", events.WordDone, "twice"), command("roofer", "twice"), msg("roofer", events.WordDone, "twice")), "publish", "-").want(t, 0)
	keepword(t, ada, "c", "review", "--agent", "ada", "--of", "painter").want(t, 0, "Nothing is left", "challenged 0")

	keepword(t, ada, strings.Repeat("e", 20), "review", "--agent", "ada").want(t, 0, "Nothing is left", "You endorsed 11,")
	wantRows(t, findings(s.report()))
	s.wantReplay()
	s.wantSchemas()
}
