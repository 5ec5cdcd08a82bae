package test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/testenv"
)

// buildOld returns a folder with a keepword and an attestor that know only rules 1.
func buildOld(t *testing.T) string {
	t.Helper()
	path := filepath.Join(testenv.Root(), "events", "rules.go")
	source := strings.Replace(string(must(os.ReadFile(path))), "NewestRules = Rules2", "NewestRules = Rules1", 1)
	replace := map[string]string{path: writeFile(t, "rules.go", source)}
	overlay := writeFile(t, "overlay.json", string(must(json.Marshal(map[string]map[string]string{"Replace": replace}))))
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-race=false", "-overlay", overlay, "-ldflags=-w", unoptimised, "-o", dir, "./cmd/keepword", "./cmd/attestor")
	build.Dir = testenv.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the old release: %v\n%s", err, out)
	}
	return dir
}

// changedTalk is three messages that rules 2 take differently: one is a hand-off
// that only they allow, and one for each stream is rejected until then.
func changedTalk(id string) []string {
	const event = `{"specversion":"1.0","id":"%s-%d","source":"planner","subject":"shop","type":%q,"correlationid":"%[1]s","data":%[4]s}`
	return []string{
		fmt.Sprintf(event, id, 1, "command", `{"target":"welder","timeout":"PT1H"}`),
		fmt.Sprintf(event, id, 2, "handoff", `{"target":"smith"}`),
		fmt.Sprintf(event, id, 3, "refusal", `{"Refusal":{"situation":"s","options":["a","b"],"refused":"a","reason":"no"}}`),
	}
}

// sayChanged sends them on NATS, where what is rejected is stored as it was sent.
func (s *system) sayChanged(id string) {
	s.t.Helper()
	conn, js := s.connect()
	defer conn.Close()
	for i, text := range changedTalk(id) {
		must(js.Publish(s.t.Context(), []string{"keepword.msg.shop.planner", "keepword.refusal.planner"}[i/2], []byte(text)))
	}
}

// wantJudged wants so many of the changed talks to have been judged by the old rules, and by the new.
func wantJudged(t *testing.T, r report.Report, rules events.Rules, byOld, byNew int) {
	t.Helper()
	var entries uint64
	for _, head := range r.Refusals {
		entries += head.Entries
	}
	orphans := slices.DeleteFunc(findings(r), func(row string) bool { return !strings.HasPrefix(row, "orphan_reply") })
	handed := slices.DeleteFunc(slices.Clone(r.Commitments), func(c events.Commitment) bool { return !c.Reassigned })
	if r.Rules != rules || len(r.Rejected) != 2*byOld || len(orphans) != byOld || len(handed) != byNew || entries != uint64(byNew) {
		t.Fatalf("on rules %s: %d rejected, %d entries and the findings %q; want rules %s, with %d talks under the old and %d under the new",
			r.Rules, len(r.Rejected), entries, findings(r), rules, byOld, byNew)
	}
}

// wantFormat wants the format of the agents' streams, and of a bundle. The first release refuses any but 1.
func wantFormat(s *system, want string) {
	s.t.Helper()
	_, js := s.connect(nats.Token(s.token()))
	for _, name := range []string{events.StreamMessages, events.StreamRefusals} {
		if got := must(js.Stream(s.t.Context(), name)).CachedInfo().Config.Metadata["keepword.format"]; got != want {
			s.t.Errorf("%s is in format %s, want %s", name, got, want)
		}
	}
	s.run("export").want(s.t, 0, `"format":"keepword bundle `+want)
}

func TestANewSystemAndAFileAreOnTheNewestRules(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.sayChanged("new")
	wantJudged(t, s.report(), events.Rules2, 0, 1)
	s.run("replay").want(t, 0)
	wantFormat(s, "2")
	s.stop()
	s.run("up", "--rules", "1", "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0").want(t, 2, "is for a new folder")

	file := writeFile(t, "talk.jsonl", strings.Join(changedTalk("file"), "\n"))
	wantJudged(t, parse[report.Report](t, s.run("audit", "--json", file).want(t, 0).stdout), events.Rules2, 0, 1)
	wantJudged(t, parse[report.Report](t, s.run("audit", "--json", "--rules", "1", file).want(t, 0).stdout), events.Rules1, 1, 0)
	s.run("audit", "--rules", "3", file).want(t, 2, "the newest that this keepword knows is 2")

	s = up(t, "--rules", "1")
	s.run("publish", file).want(t, 1, "Stored 1 event, and rejected 2")
	wantJudged(t, s.report(), events.Rules1, 1, 0)
	s.run("send", "command", "Weld", "--agent", "planner", "--min-trust", "0.6").want(t, 2, "--min-trust needs rules 2", "`keepword upgrade`")
}

func TestLiveCommitmentsGoOnAcrossAnUpgrade(t *testing.T) {
	t.Parallel()
	s := up(t, "--rules", "1")
	under := func(parent string) func(*events.Message) {
		return func(m *events.Message) { m.Sender, m.Parent = "welder", parent }
	}
	first := command("welder", "again")
	s.say(first, msg("welder", events.WordFailure, "again"), command("welder", "again"))
	s.say(command("welder", "old"), command("smith", "old-part", under("old")), command("welder", "new"))
	s.run("upgrade").want(t, 0)

	// What rules 2 count starts empty, so the older subtask and request count for nothing.
	s.say(msg("welder", events.WordDone, "old"), msg("welder", events.WordDone, "again", func(m *events.Message) { m.InReplyTo = first.ID }))
	s.say(command("smith", "new-part", under("new")), msg("welder", events.WordDone, "new"), msg("smith", events.WordDone, "old-part"))
	wantWhole := func() {
		t.Helper()
		r := s.report()
		got := append(findings(r), attestations(r)...)
		want := []string{"unfinished_subtask welder new", "again FLAGGED 0.6", "again SOUND 0.7", "old SOUND 0.7", "old-part SOUND 0.7"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		s.wantRecomputed(s.run("replay", "--json").want(t, 0).stdout)
	}
	wantWhole()
	s.stop()
	s.wipe()
	s.up()
	wantWhole()
}

func TestUpgradingAnExistingSystem(t *testing.T) {
	t.Parallel()
	old, s := buildOld(t), up(t, "--rules", "1")
	w := witnessed{system: s, key: s.key(), state: filepath.Join(t.TempDir(), "witness.json")}
	s.sayChanged("first")
	s.say(command("welder", "across"))
	w.witness().want(t, 0)
	s.stop()

	// The new release changes nothing by itself, nor while an old replica runs.
	s.up("--without", "attestor")
	oldReplica := s.service(filepath.Join(old, "attestor"))
	oldReplica.await(`"message":"started"`)
	s.sayChanged("second")
	s.run("upgrade").want(t, 2, "nothing was changed", "the attestor on ")
	wantJudged(t, s.report(), events.Rules1, 2, 0)
	s.run("status").want(t, 0, "until you run `keepword upgrade`")
	s.sees("/", "until the operator runs")
	oldReplica.stop()
	s.stop()

	s.up()
	s.runAnonymously("upgrade").want(t, 2, "operator's token")
	// An upgrade that was interrupted has reached only REFUSALS.
	wantFormat(s, "1")
	_, js := s.connect(nats.Token(s.token()))
	config := must(js.Stream(t.Context(), events.StreamRefusals)).CachedInfo().Config
	config.Metadata["keepword.format"] = "2"
	must(js.UpdateStream(t.Context(), config))
	must(js.PublishMsg(t.Context(), must(bus.Control("keepword.refusals.upgrade", events.Upgrade{Rules: events.Rules2}))))
	s.run("status").want(t, 0, "until you run `keepword upgrade`")
	s.run("upgrade").want(t, 0, "in force from now on")
	wantFormat(s, "2")
	s.run("upgrade").want(t, 0, "already")
	s.run("upgrade", "--rules", "1").want(t, 2, "only goes up")
	s.sayChanged("third")
	s.say(msg("welder", events.WordHandoff, "across", func(m *events.Message) { m.Target = "welder" }), msg("welder", events.WordFailure, "across"))
	wantJudged(t, s.report(), events.Rules2, 2, 1)
	if page := s.sees("/findings", "Handed off in a loop"); strings.Contains(page, "until the operator runs") {
		t.Error("the dashboard still asks for an upgrade")
	}
	w.witness().want(t, 0)
	s.stop()

	// With every store gone, the trees are built again from both decoders.
	s.wipe()
	w.remove("notary")
	s.up()
	s.run("publish", writeFile(t, "talk.jsonl", strings.Join(changedTalk("fourth"), "\n"))).want(t, 0)
	wantJudged(t, s.report(), events.Rules2, 2, 2)
	w.witness().want(t, 0, "nothing seen before has changed")
	if _, signed := s.request("GET", "/v1/checkpoint", ""); parse[api.Signed](t, signed).Stale != "" {
		t.Errorf("signing has stopped: %s", signed)
	}
	s.wantRecomputed(s.run("replay", "--json", "--key", w.key).want(t, 0).stdout)
	for _, selection := range [][]string{nil, {"--channel", "shop"}} {
		bundle := writeFile(t, "bundle.jsonl", s.run(append([]string{"export"}, selection...)...).want(t, 0).stdout)
		s.run("replay", "--bundle", bundle, "--key", w.key, "--settings", writeFile(t, "s.toml", "")).want(t, 0, "welder  0.38      0.38")
		start(t, nil, filepath.Join(old, "keepword"), "replay", "--bundle", bundle, "--key", w.key).wait().want(t, 2, "install a newer one")
	}
	s.service(filepath.Join(old, "attestor")).wait().want(t, 2, "install a newer one")
	s.stop()

	for name, c := range map[string]struct {
		stream, holds, old, with, says string
	}{
		"a verdict changed":  {"ATTESTATIONS", `"verdict":"FLAGGED"`, `"verdict":"FLAGGED"`, `"verdict":"SOUND"`, `verdict is "SOUND" and should be "FLAGGED"`},
		"a finding reworded": {"COMMITMENTS", "handoff_loop", "to itself", "to a friend", "text differs"},
		"only the version":   {"ATTESTATIONS", `"verdict":"FLAGGED"`, "", "", fmt.Sprintf(`it names rules "1", and rules %s were in force`, events.Rules2)},
	} {
		t.Run("a forged fact that names version 1: "+name, func(t *testing.T) {
			forged := w.copy(t)
			forged.rewrite(c.stream, func(records []stored) []stored {
				r := &records[find(t, records, c.holds)]
				r.data = bytes.Replace(r.data, []byte(c.old), []byte(c.with), 1)
				r.data = bytes.Replace(r.data, fmt.Appendf(nil, `"rules":"%s"`, events.Rules2), []byte(`"rules":"1"`), 1)
				return records
			})
			forged.coverTracks()
			forged.up().run("replay", "--key", w.key).want(t, 1, "altered", c.says)
		})
	}
}
