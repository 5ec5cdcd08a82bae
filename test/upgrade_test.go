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

const trialRules = events.NewestRules + 1

// trialEdits make the next release of this one. Its rules have the finding
// own_request, and its decoder takes expect.colour and a refusal's "why".
var trialEdits = []struct{ file, before, add string }{
	{"events/rules.go", "\n)\n", " + 1"},
	{"events/finding.go", "\t{FindingExpired, ", `{"own_request", "Asked itself"},`},
	{"internal/rules/commitment/decide.go", "\td.open(c, m)\n}\n", `
		if d.rules >= events.NewestRules && m.Target == m.Sender {
			defer d.find("own_request", d.Seq, "%s asked itself.", m.Sender)
		}
	`},
	{"events/values.go", "key != artefact &&", `(o.rules < NewestRules || key != "colour") && `},
	{"events/values.go", "\t\tif o.has(\"holdout\")", `
		if o.rules >= NewestRules {
			r.Reason = cmp.Or(r.Reason, o.text("why"))
		}
	`},
}

// buildTrial returns the path of a keepword that has those edits.
func buildTrial(t *testing.T) string {
	t.Helper()
	dir, replace := t.TempDir(), map[string]string{}
	for i, edit := range trialEdits {
		path := filepath.Join(testenv.Root(), edit.file)
		current := path
		if edited, ok := replace[path]; ok {
			current = edited
		}
		source := string(must(os.ReadFile(current)))
		if strings.Count(source, edit.before) != 1 {
			t.Fatalf("%s must have %q once", edit.file, edit.before)
		}
		replace[path] = writeFile(t, fmt.Sprint(i, ".go"), strings.Replace(source, edit.before, edit.add+edit.before, 1))
	}
	overlay := writeFile(t, "overlay.json", string(must(json.Marshal(map[string]map[string]string{"Replace": replace}))))
	program := filepath.Join(dir, "keepword")
	build := exec.CommandContext(t.Context(), "go", "build", "-race=false", "-overlay", overlay, "-ldflags=-w", unoptimised, "-o", program, "./cmd/keepword")
	build.Dir = testenv.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the trial release: %v\n%s", err, out)
	}
	return program
}

// A trial is a system that the trial release runs.
type trial struct {
	*system
	program string
}

func (s trial) up(args ...string) {
	s.t.Helper()
	s.process = start(s.t, nil, s.program, append([]string{"up", "--data", s.dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0"}, args...)...)
	ready := parse[map[string]string](s.t, s.await(`"message":"ready"`))
	s.URL, s.NATS = ready["http"], ready["nats"]
}

// run returns all that the command printed as its standard error.
func (s trial) run(args ...string) result {
	s.t.Helper()
	return start(s.t, []string{"KEEPWORD_URL=" + s.URL, "KEEPWORD_DATA=" + s.dir}, s.program, args...).wait()
}

// changedTalk is three messages that the trial's rules take differently: one has
// the new finding, and one for each stream is rejected until then.
func changedTalk(id string) []string {
	const event = `{"specversion":"1.0","id":"%s-%d","source":"planner","subject":"shop","type":%q,"correlationid":"%[1]s-%[2]d","data":%[4]s}`
	return []string{
		fmt.Sprintf(event, id, 1, "command", `{"target":"planner"}`),
		fmt.Sprintf(event, id, 2, "command", `{"target":"welder","expect":{"colour":"red"}}`),
		fmt.Sprintf(event, id, 3, "refusal", `{"refusal":{"situation":"s","options":["a","b"],"refused":"a","why":"no"}}`),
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
	own := slices.DeleteFunc(findings(r), func(row string) bool { return !strings.HasPrefix(row, "own_request") })
	if r.Rules != rules || len(r.Rejected) != 2*byOld || len(own) != byNew || entries != uint64(byNew) {
		t.Fatalf("on rules %s: %d rejected, %d entries and the findings %q; want rules %s, with %d talks under the old and %d under the new",
			r.Rules, len(r.Rejected), entries, own, rules, byOld, byNew)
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

func TestUpgradingToATrialVersion(t *testing.T) {
	t.Parallel()
	program := buildTrial(t)
	t.Run("an existing system", func(t *testing.T) {
		t.Parallel()
		upgradeExisting(t, trial{up(t), program})
	})
	t.Run("a new system and a file", func(t *testing.T) {
		t.Parallel()
		s, old := trial{newSystem(t), program}, events.NewestRules.String()
		s.up()
		s.sayChanged("new")
		wantJudged(t, s.report(), trialRules, 0, 1)
		s.run("replay").want(t, 0)
		wantFormat(s.system, "2")
		s.stop()
		s.run("up", "--rules", old, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0").want(t, 2, "is for a new folder")

		file := writeFile(t, "talk.jsonl", strings.Join(changedTalk("file"), "\n"))
		wantJudged(t, parse[report.Report](t, s.run("audit", "--json", file).want(t, 0).stderr), trialRules, 0, 1)
		wantJudged(t, parse[report.Report](t, s.run("audit", "--json", "--rules", old, file).want(t, 0).stderr), events.NewestRules, 1, 0)
		s.run("audit", "--rules", (trialRules+1).String(), file).want(t, 2, "the newest that this keepword knows is "+trialRules.String())

		s.system = newSystem(t)
		s.up("--rules", old)
		s.run("publish", file).want(t, 1, "Stored 1 event, and rejected 2")
		wantJudged(t, s.report(), events.NewestRules, 1, 0)
	})
}

func upgradeExisting(t *testing.T, s trial) {
	w := witnessed{system: s.system, key: s.key(), state: filepath.Join(t.TempDir(), "witness.json")}
	s.sayChanged("first")
	s.say(command("welder", "across"))
	w.witness().want(t, 0)
	s.stop()

	// The new release changes nothing by itself, nor while an old replica runs.
	s.up("--without", "attestor")
	oldReplica := s.service("attestor")
	oldReplica.await(`"message":"started"`)
	s.sayChanged("second")
	s.run("upgrade").want(t, 2, "nothing was changed", "the attestor on ")
	wantJudged(t, s.report(), events.NewestRules, 2, 0)
	s.run("status").want(t, 0, "until you run `keepword upgrade`")
	s.sees("/", "until the operator runs")
	oldReplica.stop()
	s.stop()

	s.up()
	s.runAnonymously("upgrade").want(t, 2, "operator's token")
	// An upgrade that was interrupted has reached only REFUSALS.
	wantFormat(s.system, "1")
	_, js := s.connect(nats.Token(s.token()))
	config := must(js.Stream(t.Context(), events.StreamRefusals)).CachedInfo().Config
	config.Metadata["keepword.format"] = "2"
	must(js.UpdateStream(t.Context(), config))
	must(js.PublishMsg(t.Context(), must(bus.Control("keepword.refusals.upgrade", events.Upgrade{Rules: trialRules}))))
	s.run("status").want(t, 0, "until you run `keepword upgrade`")
	s.run("upgrade").want(t, 0, "in force from now on")
	wantFormat(s.system, "2")
	s.run("upgrade").want(t, 0, "already")
	s.run("upgrade", "--rules", "1").want(t, 2, "only goes up")
	s.sayChanged("third")
	s.say(msg("welder", events.WordFailure, "across"))
	wantJudged(t, s.report(), trialRules, 2, 1)
	if page := s.sees("/findings", "Asked itself"); strings.Contains(page, "until the operator runs") {
		t.Error("the dashboard still asks for an upgrade")
	}
	w.witness().want(t, 0)
	s.stop()

	// With every store gone, the trees are built again from both decoders.
	s.wipe()
	w.remove("notary")
	s.up()
	s.run("publish", writeFile(t, "talk.jsonl", strings.Join(changedTalk("fourth"), "\n"))).want(t, 0)
	wantJudged(t, s.report(), trialRules, 2, 2)
	w.witness().want(t, 0, "nothing seen before has changed")
	if _, signed := s.request("GET", "/v1/checkpoint", ""); parse[api.Signed](t, signed).Stale != "" {
		t.Errorf("signing has stopped: %s", signed)
	}
	s.wantRecomputed(s.run("replay", "--json", "--key", w.key).want(t, 0).stderr)
	for _, selection := range [][]string{nil, {"--channel", "shop"}} {
		bundle := writeFile(t, "bundle.jsonl", s.system.run(append([]string{"export"}, selection...)...).want(t, 0).stdout)
		s.run("replay", "--bundle", bundle, "--key", w.key, "--settings", writeFile(t, "s.toml", "")).want(t, 0, "welder  0.38      0.38")
		s.system.run("replay", "--bundle", bundle, "--key", w.key).want(t, 2, "install a newer one")
	}
	s.service("verifier").wait().want(t, 2, "install a newer one")
	s.stop()

	for name, c := range map[string]struct {
		stream, holds, old, with, says string
	}{
		"a verdict changed":  {"ATTESTATIONS", `"verdict":"FLAGGED"`, `"verdict":"FLAGGED"`, `"verdict":"SOUND"`, `verdict is "SOUND" and should be "FLAGGED"`},
		"a finding reworded": {"COMMITMENTS", "own_request", "asked itself", "did no wrong", "text is"},
		"only the version":   {"ATTESTATIONS", `"verdict":"FLAGGED"`, "", "", fmt.Sprintf(`it names rules "1", and rules %s were in force`, trialRules)},
	} {
		t.Run("a forged fact that names version 1: "+name, func(t *testing.T) {
			forged := w.copy(t)
			forged.rewrite(c.stream, func(records []stored) []stored {
				r := &records[find(t, records, c.holds)]
				r.data = bytes.Replace(r.data, []byte(c.old), []byte(c.with), 1)
				r.data = bytes.Replace(r.data, fmt.Appendf(nil, `"rules":"%s"`, trialRules), []byte(`"rules":"1"`), 1)
				return records
			})
			forged.coverTracks()
			signer := trial{forged.system, s.program}
			signer.up()
			signer.run("replay", "--key", w.key).want(t, 1, "altered", c.says)
		})
	}
}
