package test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/trust"
)

var newRelease = flag.String("write-release", "", "write this build's data folder to testdata/release-NAME, which must be new")

// addedSince has the fields that each release's report lacks.
var addedSince = map[string]cmp.Options{"release-1": {
	cmpopts.IgnoreFields(report.Report{}, "Failures", "Challenges"),
	cmpopts.IgnoreFields(events.Commitment{}, "Ended", "Asked"),
	cmpopts.IgnoreFields(events.Finding{}, "Detail"),
	cmpopts.IgnoreFields(trust.Score{}, "Recent", "Causes", "Name", "Counts.DonesFalse"),
}}

// fromKept returns a system on a copy of a kept data folder, and the report that was kept with it.
func fromKept(t *testing.T, dir string) (*system, report.Report) {
	t.Helper()
	s := newSystem(t)
	if err := os.CopyFS(s.dir, os.DirFS(filepath.Join(dir, "data"))); err != nil {
		t.Fatal(err)
	}
	return s, parse[report.Report](t, string(must(os.ReadFile(filepath.Join(dir, "report.json")))))
}

// Each release leaves a data folder and its report, and neither is ever changed.
func TestEveryReleasesFolderOpens(t *testing.T) {
	t.Parallel()
	if *newRelease != "" {
		writeRelease(t, "testdata/release-"+*newRelease)
	}
	releases := must(filepath.Glob("testdata/release-*"))
	if len(releases) == 0 {
		t.Fatal("there is no release")
	}
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			s, want := fromKept(t, release)
			want.Rules = max(want.Rules, events.Rules1) // The first release does not say.
			wantWhole := func() {
				got := parse[report.Report](t, s.up().run("report", "--json").want(t, 0).stdout)
				if diff := cmp.Diff(want, got, addedSince[filepath.Base(release)]); diff != "" {
					t.Errorf("the report differs (-want +got):\n%.4000s", diff)
				}
				s.wantChains(got)
				s.wantRecomputed(s.run("replay", "--json", "--key", filepath.Join(release, "keepword.pub")).want(t, 0).stdout)
				s.run("agent", "list").want(t, 0, "meter")
				s.run("artefact", "get", "survey.txt").want(t, 0, "all is well")
			}
			wantWhole()
			s.stop()
			s.wipe()
			wantWhole()

			s.say(command("welder", "new"), msg("welder", events.WordDone, "new"))
			wantText(t, strings.Join(attestations(s.report()), "\n"), "new SOUND")
			s.run("replay", "--key", filepath.Join(release, "keepword.pub")).want(t, 0)
		})
	}
}

// wantRecomputed wants a replay to have recomputed every fact that is still in the
// streams, but for the one that accepted each message whose text is redacted.
func (s *system) wantRecomputed(replayed string) {
	s.t.Helper()
	conn, js := s.connect(nats.Token(s.token()))
	defer conn.Close()
	var facts uint64
	for stream, subjects := range map[string]string{"COMMITMENTS": ">", "ATTESTATIONS": ">", "REFUSALS": "keepword.refusals.relay.*", "LEDGER": ">"} {
		info := must(must(js.Stream(s.t.Context(), stream)).Info(s.t.Context(), jetstream.WithSubjectFilter(subjects)))
		for _, n := range info.State.Subjects {
			facts += n
		}
	}
	got := parse[replay.Verification](s.t, replayed)
	excused := got.ByPolicy.Count + got.OlderRules.Count + got.Unjudged.Count
	if excused > 0 || got.Unseen.Count > got.Redacted.Count || got.Recomputed+uint64(got.Unseen.Count) != facts {
		s.t.Errorf("replay recomputed %d of %d facts: %+v", got.Recomputed, facts, got)
	}
}

// writeRelease keeps a folder that has every kind of record, and no timer left to fire.
func writeRelease(t *testing.T, release string) {
	s := newSystem(t)
	settings := `checks.deploy = {subject = "checks.deploy", timeout = "1ms"}` + "\n"
	if err := errors.Join(os.Mkdir(release, 0o750), os.WriteFile(filepath.Join(s.dir, "settings.toml"), []byte(settings), 0o600)); err != nil {
		t.Fatal(err)
	}
	s.up().stop() // What is said after the next start comes behind an outage.
	s.up().sayOneOfEach()
	key, got := s.key(), s.report()
	if slices.ContainsFunc(got.Commitments, func(c events.Commitment) bool {
		return c.State == events.StateOpen || c.State == events.StateAcknowledged
	}) {
		t.Fatal("a commitment is open, and would stall")
	}
	var types []string
	for name := range schemas(t) {
		if kind := strings.TrimPrefix(name, "io.keepword."); !slices.Contains([]string{"common", "alert", "archiving", "forgetting", "hold"}, kind) { // Two are no record, and an archive's folder has the rest.
			types = append(types, kind)
		}
	}
	s.wantSchemas(types...)
	s.stop()

	// What is made again at each start is left out.
	for _, path := range append(must(filepath.Glob(filepath.Join(s.dir, "*", "DISCARD"))), filepath.Join(s.dir, "operator.token"), filepath.Join(s.dir, "lock")) {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(
		os.CopyFS(filepath.Join(release, "data"), os.DirFS(s.dir)),
		os.WriteFile(filepath.Join(release, "report.json"), must(json.Marshal(got, jsontext.WithIndent(" "))), 0o600),
		os.WriteFile(filepath.Join(release, "keepword.pub"), []byte(key+"\n"), 0o600),
		os.WriteFile(filepath.Join(release, ".gitattributes"), []byte("* binary\n"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
}

func (s *system) sayOneOfEach() {
	t := s.t
	s.grant("meter", "--channel", "shop")
	s.run("artefact", "put", writeFile(t, "survey.txt", "all is well")).want(t, 0)
	reading := msg("meter", events.WordEvent, "")
	s.say(
		reading, reading,
		command("welder", "gate", expecting(events.Expect{Artefact: "survey.txt"})), msg("welder", events.WordStatus, "gate"),
		msg("welder", events.WordHandoff, "gate", func(m *events.Message) { m.Target = "painter" }), msg("painter", events.WordDone, "gate"),
		msg("planner", events.WordReview, "gate", func(m *events.Message) { m.Verdict = events.Challenge }),
		msg("planner", events.WordQuery, "cost", func(m *events.Message) { m.Target = "welder" }), msg("welder", events.WordResponse, "cost"),
		command("welder", "fence"), msg("welder", events.WordFailure, "fence"),
		command("welder", "roof"), msg("welder", events.WordDecline, "roof", saying("too high")),
		command("welder", "door"), msg("planner", events.WordCancel, "door"),
		command("welder", "checked", func(m *events.Message) { m.Capability = "deploy" }), msg("welder", events.WordDone, "checked"),
		refusalOf("welder", "a holdout", true), refusalOf("welder", "to be erased", false),
		command("welder", "late", within(100*time.Millisecond)),
	)
	s.feed("oops", "publish", "-").want(t, 1)
	eventually(t, "the check and the timer have run", func() bool {
		found := findings(s.report())
		return slices.Contains(found, "unverified welder checked") && slices.Contains(found, "expired welder late")
	})
	s.run("amend", "void", "--kind", "failure", "--reason", "not its fault").want(t, 0)
	s.feed(string(chainOf("imported").ExportFull()), "ledger", "import", "-").want(t, 0)
	s.run("identity", "enrol", "sentry", "--exec", genuineAgent(), "--holdout-share", "1", "--dilemmas", privateDilemmas(t, 2)).want(t, 0)
	s.run("identity", "verify", "sentry", "--exec", genuineAgent()).want(t, 1, "inconclusive")
	s.run("redact", "--agent", "welder", "--entry", "2", "--reason", "it named a customer").want(t, 0)

	// Only a restore from the mirror enters a balance.
	conn, _ := s.connect(nats.Token(s.token()))
	if err := must(bus.Open(t.Context(), conn, bus.Options{})).PublishControl(t.Context(), 0, events.Balance{Agent: "glazier", For: 2, Against: 1, AsOf: time.Now().UTC()}); err != nil {
		t.Fatal(err)
	}
}
