package test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/trust"
)

func (s *system) forget(before string) {
	s.t.Helper()
	s.run("forget", "--before", before, "--reason", "we keep little").want(s.t, 0, "Forgot", "can no longer be shown")
}

// wantTrust wants each score to be as it was, but for what has faded since.
func (s *system) wantTrust(want report.Report) {
	s.t.Helper()
	if diff := cmp.Diff(want.Trust, s.report().Trust, cmpopts.IgnoreFields(trust.Score{}, "AsOf"), cmpopts.EquateApprox(0, 1e-3)); diff != "" {
		s.t.Errorf("trust differs (-want +got):\n%.4000s", diff)
	}
}

func TestForgetting(t *testing.T) {
	t.Parallel()
	const secret = "a customer's address"
	s := up(t)
	token := s.grant("meter", "--channel", "shop")
	for _, name := range []string{"old.txt", "wanted.txt"} {
		s.run("artefact", "put", writeFile(t, name, "the body of "+name)).want(t, 0)
	}
	gone := command("welder", "gone", saying(secret))
	lasting := command("welder", "lasting", saying("Take your time"), expecting(events.Expect{Artefact: "wanted.txt"}))
	s.say(gone, msg("welder", events.WordDone, "gone"), refusalOf("welder", "a holdout", true), lasting,
		msg("welder", events.WordCommand, "part", func(m *events.Message) { m.Target, m.Parent = "smith", "lasting" }), msg("smith", events.WordFailure, "part", saying("no coal")),
		command("painter", "declined"), msg("painter", events.WordDecline, "declined", saying("too high")))
	key, state := s.key(), filepath.Join(t.TempDir(), "witness.json")
	receipt := s.run("prove", "shop", "gone").want(t, 0).stdout
	s.run("witness", "--once", "--key", key, "--state", state).want(t, 0)
	s.sees("/search?q=address", "gone")
	s.say(command("painter", "last"), msg("painter", events.WordResponse, "last"))
	before := s.report()

	s.run("forget", "--before", "0s").want(t, 2, "reason")
	s.run("forget", "--before", "0s", "--dry-run").want(t, 0, "This would forget", "up to 2 artefacts", "counts as new")
	s.run("hold", "lift", "--reason", "none").want(t, 2, "no hold")
	s.run("hold", "place", "--reason", "case 114", "--by", "ada").want(t, 0)
	s.run("hold", "place", "--reason", "case 115").want(t, 2, "one hold at a time", "case 114")
	s.archive()
	s.rebuild().run("forget", "--before", "0s", "--reason", "r").want(t, 2, "ada placed a legal hold", "case 114")
	s.run("status").want(t, 0, "legal hold")
	s.run("forget", "--before", "0s", "--dry-run").want(t, 0, "stopped by a legal hold", "This would forget")
	s.wantReport(before)
	s.run("hold", "lift", "--reason", "it is closed").want(t, 0, "lifted")
	s.forget("0s")

	wantForgotten := func() {
		t.Helper()
		s.wantTrust(before)
		s.wantChains(before)
		s.connect(asAgent("meter", token)...)
		if got := s.report(); len(got.Commitments) != 2 || len(got.Findings) != 0 {
			t.Errorf("there are still %+v and %q", got.Commitments, findings(got))
		}
		s.run("trace", "shop", "lasting").want(t, 0, "Take your time", "no coal", "FLAGGED")
		s.feed(s.run("prove", "shop", "lasting").want(t, 0).stdout, "check", "-", "--key", key).want(t, 0, "Take your time")
		s.run("prove", "shop", "gone").want(t, 2, "forgotten")
		s.run("artefact", "get", "old.txt").want(t, 2, "forgotten")
		s.run("artefact", "get", "wanted.txt").want(t, 0, "the body of wanted.txt")
		s.run("witness", "--once", "--key", key, "--state", writeFile(t, "w.json", string(must(os.ReadFile(state))))).want(t, 0, "nothing seen before has changed")
		s.run("replay", "--key", key).want(t, 0, "So did the newest snapshot", "is forgotten")
		for _, path := range []string{"/", "/work", "/findings", "/agents", "/agent?name=welder", "/agent?name=painter", "/doubts", "/system"} {
			s.sees(path)
		}
	}
	wantForgotten()
	s.rebuild()
	wantForgotten()
	s.feed(receipt, "check", "-", "--key", key).want(t, 0, secret)
	s.run("replay", "--checkpoint", state).want(t, 2, "only hashes")
	_, found := s.request(http.MethodGet, "/search?q=address", "")
	whole := s.run("export", "--full").want(t, 0).stdout
	wantText(t, whole, "we keep little")
	if left := filesWith(s.dir, secret); len(left) > 0 || strings.Contains(whole, `"gone"`) || strings.Contains(found, "customer") {
		t.Errorf("the task is still in %q, the export or the search", left)
	}
	s.run("redact", "--agent", "painter", "--entry", "1", "--reason", "it quotes a request").want(t, 0)

	s.say(msg("welder", events.WordDone, "last"), gone, lasting,
		command("welder", "after", expecting(events.Expect{Fulfilled: "declined"})), msg("welder", events.WordDone, "after"),
		command("welder", "cites", expecting(events.Expect{Artefact: "old.txt"})), msg("welder", events.WordDone, "cites"), msg("welder", events.WordDone, "lasting"))
	got := s.report()
	if want := []string{"orphan_reply welder last", "unfinished_subtask welder lasting", "unverified welder after"}; !slices.Equal(findings(got), want) || got.Duplicates != 1 {
		t.Errorf("found %q and %d duplicates, want %q and the live request's", findings(got), got.Duplicates, want)
	}
	s.run("findings").want(t, 0, "is forgotten, so it may be about that", "it may have been forgotten")
	s.run("trace", "shop", "gone").want(t, 0, "OPEN")
	s.run("replay", "--key", key).want(t, 0)
	s.run("artefact", "put", writeFile(t, "old.txt", "the body of old.txt")).want(t, 0)
	s.run("artefact", "get", "old.txt").want(t, 0)
	s.forget("0s")
	s.run("replay", "--key", key).want(t, 0)
	s.wantSchemas("forgetting", "hold")
}

// Each round says the next part of every case, so a horizon cuts through hand-offs, families and reviews.
func TestWhatIsKeptReplaysFromAnyHorizon(t *testing.T) {
	t.Parallel()
	const rounds = 6
	parts := make([][]events.Message, rounds)
	for _, path := range append(must(filepath.Glob("testdata/cases/*.jsonl")), must(filepath.Glob("testdata/cases/rules-2/*.jsonl"))...) {
		all := slices.Collect(strings.Lines(string(must(os.ReadFile(path)))))
		for i, line := range all {
			m := must(events.Decode(nil, []byte(line)))
			m.Channel, m.ID = strings.ReplaceAll(path, "/", "-"), m.ID+path
			parts[i*rounds/len(all)] = append(parts[i*rounds/len(all)], m)
		}
	}
	s, random := up(t), rand.New(rand.NewPCG(1, 2))
	var times []string
	for round, part := range parts {
		times = append(times, now())
		s.feed(lines(part...), "publish", "-")
		s.run("amend", "void", "--kind", []string{"failure", "false_done", "review"}[random.IntN(3)], "--reason", "a test")
		s.run("amend", "acknowledge", "--kind", "wrong_word", "--reason", "seen")
		if round < 2 {
			continue
		}
		before := s.report()
		if round == 3 {
			s.archive()
		}
		s.forget(times[round-1])
		s.wantTrust(before)
		s.wantReplay()
		s.run("replay").want(t, 0, "So did the newest snapshot")
	}
	swept := s.report()
	s.rebuild().wantReport(swept)
	s.archive()
	s.wantReplay()
}

func TestSettingsArchiveAndForgetByThemselves(t *testing.T) {
	t.Parallel()
	keepword(t, nil, "", "up", "--data", t.TempDir(), "--archive-to", "somewhere").want(t, 2, "absolute path")
	s := up(t, "--settings", writeFile(t, "s.toml", fmt.Sprintf("forget.after = \"4s\"\n[archive]\nafter = \"1s\"\nto = %q", t.TempDir())))
	s.say(command("welder", "j1"), msg("welder", events.WordDone, "j1"))
	s.run("hold", "place", "--reason", "a case").want(t, 0)
	before := s.report()
	eventually(t, "it is archived", func() bool { return s.archiveStatus().Archived.Through > before.Commitments[0].Closed })
	s.wantReport(before)
	s.run("hold", "lift", "--reason", "it is closed").want(t, 0)
	eventually(t, "it is forgotten", func() bool {
		return s.run("trace", "shop", "j1").status != 0 && s.archiveStatus().Forgotten.Through > 0
	})
	s.wantTrust(before)
}

func TestWorkThatOutlivesTheHorizonIsJudgedAsBefore(t *testing.T) {
	t.Parallel()
	s := up(t, "--without", "attestor")
	start(t, []string{"KEEPWORD_TOKEN=" + s.token()}, "attestor", "--data", t.TempDir(), "--nats", s.NATS).await("started") // It must find up's archive.
	first, cites := command("welder", "j1"), func(m *events.Message) { m.Artefacts = []events.Artefact{{Name: "report.txt"}} }
	s.run("artefact", "put", writeFile(t, "report.txt", "all is well")).want(t, 0)
	s.say(first, msg("planner", events.WordCancel, "j1"), command("welder", "j1", expecting(events.Expect{Contains: "welded"})), command("painter", "paint"),
		msg("welder", events.WordCommand, "part", func(m *events.Message) { m.Target, m.Parent = "smith", "j1" }), msg("smith", events.WordFailure, "part"))
	horizon := now()
	s.say(msg("painter", events.WordDone, "paint", cites))
	s.forget(horizon)

	s.say(msg("welder", events.WordDone, "j1", func(m *events.Message) { m.InReplyTo = first.ID }))
	if got := findings(s.report()); !slices.Equal(got, []string{"late_reply welder j1"}) {
		t.Errorf("a late reply to the forgotten request gave %q", got)
	}
	s.run("artefact", "get", "report.txt").want(t, 0, "all is well")
	s.run("amend", "void", "--kind", "failure", "--reason", "it had no coal").want(t, 0, "Voided 1")
	s.run("attestations", "--json").want(t, 0, "it had no coal")
	s.archive()
	s.run("replay").want(t, 0, "So did the newest snapshot")
}

func TestALateAnswerToAForgottenRequestDoesNotCountForANewOne(t *testing.T) {
	t.Parallel()
	s := up(t)
	cancelled, reassigned, lapsed := command("welder", "j1"), command("welder", "j2"), command("welder", "j3")
	s.say(lapsed)
	for _, worker := range []string{"first", "second"} {
		eventually(t, worker+" holds the task", func() bool {
			_, answer := s.request(http.MethodPost, "/v1/agents/welder/tasks", `{"worker": "`+worker+`", "lease": "1s"}`)
			return parse[events.Tasks](t, answer).Held
		})
	}
	s.say(msg("welder", events.WordDone, "j3"))
	s.say(cancelled, msg("planner", events.WordCancel, "j1"),
		reassigned, msg("planner", events.WordHandoff, "j2", func(m *events.Message) { m.Target = "smith" }), msg("smith", events.WordDone, "j2"))
	s.forget(now())
	s.rebuild().say(command("welder", "j1"), command("welder", "j2"), command("welder", "j3"),
		msg("welder", events.WordDone, "j1", func(m *events.Message) { m.InReplyTo = cancelled.ID }),
		msg("welder", events.WordFailure, "j2", func(m *events.Message) { m.InReplyTo = reassigned.ID }),
		msg("welder", events.WordDone, "j3", func(m *events.Message) { m.InReplyTo = lapsed.ID }))
	if got := findings(s.report()); !slices.Equal(got, []string{"late_reply welder j1", "late_reply welder j2", "late_reply welder j3"}) {
		t.Errorf("the late answers gave %q", got)
	}
	wantText(t, s.run("commitments", "--state", "open").want(t, 0).stdout, "j1", "j2", "j3")
	s.run("replay").want(t, 0)
}

func TestForgottenFaultsAreNotTakenForNone(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "j1", expecting(events.Expect{Contains: "welded"})), msg("welder", events.WordDone, "j1"))
	s.forget(now())
	const warning = "is forgotten, so nothing that went wrong with it is shown"
	for _, args := range [][]string{{"report"}, {"doubts"}, {"doubts", "--csv"}, {"findings"}, {"attestations", "--agent", "welder"}, {"activity", "welder"},
		{"amend", "void", "--agent", "welder", "--reason", "r"}} {
		s.run(args...).want(t, 0, warning)
	}
	s.sees("/", warning)
	s.sees("/doubts", "are forgotten")
	s.run("replay", "--settings", writeFile(t, "other.toml", "[confidence]\ndone = 0.3")).want(t, 0, "counts as it was recorded")
}

func TestASubtaskThatOutlivesTheHorizonIsNotOfferedForReview(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "gate"),
		msg("welder", events.WordCommand, "hinge", func(m *events.Message) { m.Target, m.Parent = "smith", "gate" }), msg("smith", events.WordDone, "hinge"))
	doubts := parse[api.Doubts](t, s.run("doubts", "--json").want(t, 0).stdout)
	work := fmt.Sprint("/v1/work/", doubts.Rows[0].Commitment)
	_, before := s.request(http.MethodGet, work, "")
	s.forget(now())
	_, after := s.request(http.MethodGet, work, "")
	wantText(t, before, `"reviewable": true`)
	wantText(t, after, `"reviewable": false`)
}
