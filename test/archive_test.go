package test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/retention"
)

func now() string { return time.Now().UTC().Format(time.RFC3339Nano) }

func (s *system) archive(args ...string) {
	s.t.Helper()
	s.run(append([]string{"archive", "--before", "0s"}, args...)...).want(s.t, 0, "Archived")
}

func (s *system) archiveStatus() retention.Status {
	s.t.Helper()
	return parse[api.Status](s.t, s.run("status", "--json").stdout).Archive
}

// rebuild restarts the system with none of its stores.
func (s *system) rebuild() *system {
	s.t.Helper()
	s.stop()
	s.wipe()
	s.remove("notary", "search")
	return s.up()
}

func (s *system) remove(paths ...string) {
	for _, path := range paths {
		if err := os.RemoveAll(filepath.Join(s.dir, path)); err != nil {
			s.t.Fatal(err)
		}
	}
}

// inJetStream returns how many records the server has of a stream.
func (s *system) inJetStream(stream string) uint64 {
	conn, js := s.connect(nats.Token(s.token()))
	defer conn.Close()
	return must(js.Stream(s.t.Context(), stream)).CachedInfo().State.Msgs
}

// wantReport wants what was said and found to be as before. Scores fade meanwhile.
func (s *system) wantReport(want report.Report) {
	s.t.Helper()
	got := s.report()
	sameOutcome(s.t, outcomeOf(s.t, got), outcomeOf(s.t, want))
	if diff := cmp.Diff(want.Commitments, got.Commitments); diff != "" {
		s.t.Errorf("the commitments differ (-want +got):\n%.4000s", diff)
	}
}

// archiveFile returns the path of the one file in the data folder's archive whose name ends so.
func (s *system) archiveFile(end string) string {
	s.t.Helper()
	found := must(filepath.Glob(filepath.Join(s.dir, "archive", "*"+end)))
	if len(found) != 1 {
		s.t.Fatalf("the archive's files that end in %s: %q", end, found)
	}
	return found[0]
}

func TestTheLogStaysWholeAcrossTheArchive(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	s := up(t)
	s.run("replay", "--from").want(t, 2, "no snapshot")
	s.run("archive", "--before", "1h").want(t, 0, "Nothing that old")
	s.run("archive", "--before", "2999-01-01").want(t, 2, "yet to come")
	s.runAnonymously("archive", "--before", "0s").want(t, 2, "operator's token")
	token := s.grant("meter", "--channel", "shop")
	s.sayEverything()
	old := command("welder", "old", saying("Repair the gate"))
	s.say(old, msg("welder", events.WordDone, "old"), command("welder", "leak", saying(secret)), command("welder", "open", expecting(events.Expect{Contains: "welded"})))
	key, before := s.key(), s.report()

	_, js := s.connect(nats.Token(s.token()))
	must(js.CreateConsumer(t.Context(), "ATTESTATIONS", jetstream.ConsumerConfig{Durable: "billing"}))
	s.run("archive", "--before", "0s").want(t, 2, `"billing"`, "let it catch up")
	if err := js.DeleteConsumer(t.Context(), "ATTESTATIONS", "billing"); err != nil {
		t.Fatal(err)
	}
	s.archive()
	for _, stream := range []string{"MESSAGES", "COMMITMENTS", "ATTESTATIONS"} {
		if n := s.inJetStream(stream); n != 16 {
			t.Errorf("JetStream has %d records of %s, and not one for each partition", n, stream)
		}
	}
	s.wantReport(before)
	s.rebuild().wantReport(before)
	s.run("trace", "shop", "old").want(t, 0, "Repair the gate")
	s.feed(s.run("prove", "shop", "old").want(t, 0).stdout, "check", "-", "--key", key).want(t, 0, "Repair the gate")
	s.sees("/search?q=Repair+gate", "old")
	s.run("artefact", "put", writeFile(t, "survey.txt", "another")).want(t, 2, "written once")
	s.connect(asAgent("meter", token)...)

	s.say(old, msg("welder", events.WordDone, "open", saying("painted")))
	if got := s.report(); got.Duplicates != before.Duplicates+1 || !strings.Contains(strings.Join(findings(got), ","), "false_done welder open") {
		t.Errorf("a repeat or a check did not reach across: %d duplicates, and %q", got.Duplicates, findings(got))
	}
	s.wantReplay("--key", key)
	s.wantReplay("--key", key, "--from")
	s.run("replay").want(t, 0, "So did the newest snapshot")
	s.feed(s.run("export").want(t, 0).stdout, "replay", "--bundle", "-", "--key", key).want(t, 0, "The record holds")

	leak := before.Commitments[len(before.Commitments)-2]
	segment := s.archiveFile("MESSAGES-1.segment")
	s.run("redact", "--message", fmt.Sprint(leak.ID), "--reason", "a password").want(t, 0, "Erased the text of 1 record")
	s.run("trace", "shop", "leak").want(t, 0, "[redacted]")
	if left := filesWith(s.dir, secret); len(left) > 0 || s.archiveFile("MESSAGES-1.segment") == segment || strings.Contains(s.run("export", "--full").stdout, secret) {
		t.Errorf("the secret is still there, in %q or the segment", left)
	}
	s.archive()
	s.run("replay", "--key", key).want(t, 0, "Redacted: 1")

	backup, restored := filepath.Join(t.TempDir(), "backup.zip"), newSystem(t)
	s.run("backup", backup).want(t, 0)
	keepword(t, nil, "", "restore", backup, "--data", restored.dir).want(t, 0)
	restored.up().wantReport(s.report())
	restored.run("replay", "--key", strings.TrimSpace(restored.run("key", "rotate").stdout), "--from").want(t, 0)
	s.wantSchemas("archiving")
}

func TestAnArchiveThatCannotBeReachedHoldsUpNoNewWork(t *testing.T) {
	t.Parallel()
	s, disk := up(t), filepath.Join(t.TempDir(), "disk")
	token := s.grant("meter", "--channel", "shop")
	s.run("artefact", "put", writeFile(t, "photo.png", "a photo")).want(t, 0)
	s.say(command("welder", "gone"), msg("welder", events.WordDone, "gone"))
	horizon := now()
	s.say(command("welder", "old", saying("Repair the gate")), msg("welder", events.WordDone, "old"),
		command("welder", "false", expecting(events.Expect{Contains: "welded"})), msg("welder", events.WordDone, "false"),
		command("welder", "open", saying("Paint it"), expecting(events.Expect{Artefact: "photo.png"})))
	s.run("archive", "--before", "0s", "--to", disk).want(t, 2, "must exist", disk)
	if err := os.Mkdir(disk, 0o700); err != nil {
		t.Fatal(err)
	}
	s.archive("--to", disk)
	s.forget(horizon)
	s.stop()
	if err := os.Rename(disk, disk+".away"); err != nil {
		t.Fatal(err)
	}
	s.up().connect(asAgent("meter", token)...)
	_, offered := s.request(http.MethodPost, "/v1/agents/welder/tasks", "{}")
	wantText(t, offered, "Paint it")
	s.say(msg("welder", events.WordDone, "open"), command("welder", "new"), msg("welder", events.WordDone, "new"))
	wantText(t, s.run("attestations").want(t, 0).stdout, "open", "new", "checked")
	s.run("checkpoint").want(t, 0)
	_, inbox := s.request(http.MethodPost, "/v1/agents/welder/inbox", "{}")
	wantText(t, inbox, `"unreadable"`, `"new"`)
	s.run("findings").want(t, 0, "false_done", views.Unreadable)
	s.run("report").want(t, 0, "False DONE (1)")
	s.run("doubts").want(t, 0, "new", "leaves out 1 DONE")
	s.sees("/doubts", "leaves out 1 DONE")
	s.run("amend", "void", "--kind", "false_done", "--reason", "the check was wrong").want(t, 0, "Voided 1")

	s.run("status").want(t, 1, "OLD RECORDS CANNOT BE READ", disk, "cannot be reached")
	s.sees("/system", "Old records cannot be read", disk)
	for _, args := range [][]string{{"trace", "shop", "old"}, {"prove", "shop", "old"}, {"replay"}, {"export"}, {"archive", "--before", "0s"}, {"forget", "--before", "0s", "--reason", "r"}, {"backup", "-"}} {
		s.run(args...).want(t, 2, disk)
	}
	if _, err := os.Stat(disk); err == nil {
		t.Fatal("something was written where the disk should be")
	}
	if err := os.Rename(disk+".away", disk); err != nil {
		t.Fatal(err)
	}
	s.run("trace", "shop", "old").want(t, 0, "Repair the gate")
	s.wantReplay()
}

func TestTheFirstReleasesFolderIsArchivedAndForgotten(t *testing.T) {
	t.Parallel()
	s, key := newSystem(t), "testdata/release-1/keepword.pub"
	if err := os.CopyFS(s.dir, os.DirFS("testdata/release-1/data")); err != nil {
		t.Fatal(err)
	}
	before := s.up().report()
	s.archive()
	if n := s.inJetStream("MESSAGES"); n != 16 {
		t.Errorf("JetStream has %d messages", n)
	}
	before.Trust = s.report().Trust // It has faded since that release.
	s.rebuild().wantReport(before)
	s.run("replay", "--key", key).want(t, 0, "So did the newest snapshot")
	s.run("upgrade").want(t, 0)
	s.run("forget", "--before", "0s", "--reason", "a test").want(t, 0)
	s.say(command("welder", "new"), msg("welder", events.WordDone, "new"))
	s.rebuild().wantChains(before)
	s.run("agent", "list").want(t, 0, "meter")
	s.run("replay", "--key", key).want(t, 0, "So did the newest snapshot", "is forgotten")
}

func TestAWindowsBundleIsRecomputedAndTellsOfNothingElse(t *testing.T) {
	t.Parallel()
	s := up(t)
	elsewhere := func(m *events.Message) { m.Channel = "earlier-channel" }
	repeated := command("welder", "reviewed")
	s.run("artefact", "put", writeFile(t, "survey.txt", "all is well")).want(t, 0)
	s.say(
		command("earlier-agent", "earlier-id", elsewhere), msg("earlier-agent", events.WordDecline, "earlier-id", elsewhere, saying("no")),
		command("earlier-agent", "earlier-open", elsewhere), refusalOf("welder", "earlier holdout", true),
		repeated, msg("welder", events.WordDone, "reviewed"), command("welder", "carried", saying("earlier text")),
	)
	s.report()
	since := now()
	s.say(
		repeated, msg("planner", events.WordReview, "reviewed", func(m *events.Message) { m.Verdict = events.Challenge }), msg("welder", events.WordFailure, "carried"),
		command("welder", "checked", expecting(events.Expect{Artefact: "survey.txt", Channel: "shop"})), msg("welder", events.WordDone, "checked"),
		refusalOf("welder", "in the window", false),
	)
	s.report()
	until := now()
	s.say(command("later-agent", "later-id"), refusalOf("later-agent", "later", false))
	key := s.key()

	wantWindow := func(args ...string) (bundle string) {
		t.Helper()
		bundle = s.run(append([]string{"export", "--since", since, "--until", until}, args...)...).want(t, 0).stdout
		v := parse[replay.Verification](t, s.feed(bundle, "replay", "--bundle", "-", "--key", key, "--json").want(t, 0).stdout)
		if v.Midway || v.Recomputed < 9 || v.Signed != v.Records || v.Unjudged.Count > 0 || args == nil && v.Unseen.Count > 0 {
			t.Errorf("%q is not recomputed: %+v", args, v)
		}
		for _, text := range []string{"earlier", "later-", "ledger.salt"} {
			if at := strings.Index(bundle, text); at >= 0 {
				t.Errorf("%q tells of %.200s", args, bundle[max(at-100, 0):])
			}
		}
		return bundle
	}
	bundle := wantWindow()
	wantWindow("--channel", "shop")
	s.feed(bundle, "audit", "-", "--key", key).want(t, 0, "False DONE", "came out as recorded")
	offline := func(bundle string) result { return s.feed(bundle, "replay", "--bundle", "-", "--key", key) }
	offline(strings.Replace(bundle, `"obligor":"welder"`, `"obligor":"painter"`, 1)).want(t, 1, "snapshot", "is not what was signed")
	_, hash, _ := strings.Cut(bundle, `"hash":"`)
	offline(strings.Replace(bundle, hash[:43], strings.Repeat("A", 43), 1)).want(t, 1, "MESSAGES is not what was signed")

	s.archive()
	wantWindow()
	s.run("forget", "--before", since, "--reason", "a test").want(t, 0)
	wantWindow()
	if channel := s.run("export", "--channel", "shop").want(t, 0).stdout; strings.Contains(channel, "earlier-open") {
		t.Error("a channel's bundle tells of another's work from before what is forgotten")
	} else {
		offline(channel).want(t, 0)
	}
}

var newArchive = flag.String("write-archive", "", "write a data folder with an archive to testdata/archive-NAME, which must be new")

// Each format of the archive leaves a folder, which is never changed. It has no stores, so it opens from its snapshot.
func TestEveryArchiveOpens(t *testing.T) {
	t.Parallel()
	if *newArchive != "" {
		writeArchive(t, "testdata/archive-"+*newArchive)
	}
	kept := must(filepath.Glob("testdata/archive-*"))
	if len(kept) == 0 {
		t.Fatal("there is no archive")
	}
	for _, dir := range kept {
		s, want := fromKept(t, dir)
		key := filepath.Join(dir, "keepword.pub")
		if diff := cmp.Diff(want, s.up().report()); diff != "" {
			t.Errorf("the report of %s differs (-want +got):\n%.4000s", dir, diff)
		}
		s.wantChains(want)
		s.run("replay", "--key", key).want(t, 0, "So did the newest snapshot", "is forgotten")
		s.run("witness", "--once", "--key", key, "--state", writeFile(t, "w.json", string(must(os.ReadFile(filepath.Join(dir, "witness.json")))))).want(t, 0)
		s.say(msg("welder", events.WordDone, "lasting", saying("welded")))
		s.feed(s.run("prove", "shop", "lasting").want(t, 0).stdout, "check", "-", "--key", key).want(t, 0, "Take your time", "welder: SOUND")
		s.run("forget", "--before", "0s", "--reason", "a test").want(t, 2, "legal hold")
	}
}

func writeArchive(t *testing.T, dir string) {
	s := newSystem(t)
	settings := `checks.deploy = {subject = "checks.deploy", timeout = "1ms"}` + "\n"
	if err := errors.Join(os.Mkdir(dir, 0o750), os.WriteFile(filepath.Join(s.dir, "settings.toml"), []byte(settings), 0o600)); err != nil {
		t.Fatal(err)
	}
	s.up().say(command("painter", "forgotten"), msg("painter", events.WordDone, "forgotten"),
		command("welder", "lasting", saying("Take your time"), expecting(events.Expect{Contains: "welded"}), func(m *events.Message) { m.Deadline = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC) }))
	key := s.key()
	s.run("witness", "--once", "--key", key, "--state", filepath.Join(dir, "witness.json")).want(t, 0)
	s.say(msg("welder", events.WordStatus, "lasting"))
	horizon := now()
	s.sayOneOfEach()
	s.run("forget", "--before", horizon, "--reason", "we keep little").want(t, 0)
	s.run("hold", "place", "--reason", "a case").want(t, 0)
	s.archive()
	got := s.report()
	s.stop()
	s.wipe()
	s.remove("notary", "search", "replaying", "operator.token", "lock")
	if err := errors.Join(
		os.CopyFS(filepath.Join(dir, "data"), os.DirFS(s.dir)),
		os.WriteFile(filepath.Join(dir, "report.json"), must(json.Marshal(got, jsontext.WithIndent(" "))), 0o600),
		os.WriteFile(filepath.Join(dir, "keepword.pub"), []byte(key+"\n"), 0o600),
		os.WriteFile(filepath.Join(dir, ".gitattributes"), []byte("* binary\n"), 0o600),
	); err != nil {
		t.Fatal(err)
	}
}

func TestRedactSaysWhatALargeJobLeftOnTheServersDisk(t *testing.T) {
	t.Parallel()
	s := up(t)
	const warning = "oldest file of MESSAGES"
	s.say(command("welder", "few", saying("the first secret")))
	s.archive()
	var many []events.Message
	for i := range 600 {
		many = append(many, command("welder", fmt.Sprint("many-", i), saying("the second secret")))
	}
	s.say(many[:300]...)
	midway := time.Now().UTC().Format(time.RFC3339Nano)
	s.say(many[300:]...)
	s.archive()
	tasks := s.report().Commitments
	redact := func(c events.Commitment) string {
		return s.run("redact", "--message", fmt.Sprint(c.ID), "--reason", "a password").want(t, 0).stdout
	}
	if said, left := redact(tasks[0]), filesWith(s.dir, "the first secret"); strings.Contains(said, warning) || len(left) > 0 {
		t.Errorf("a small job left its text in %q, or is said to have:\n%s", left, said)
	}
	wantText(t, redact(tasks[1]), warning)
	s.forget(midway) // What is left of the large segment is small.
	wantText(t, redact(tasks[600]), warning)
}

func TestNothingIsWrittenWhereTheArchiveShouldBeMounted(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(command("welder", "j1"))
	s.archive()
	folder := filepath.Join(s.dir, "archive")
	if err := errors.Join(os.Rename(folder, folder+".away"), os.Mkdir(folder, 0o700)); err != nil {
		t.Fatal(err)
	}
	s.say(command("welder", "j2"))
	s.run("archive", "--before", "0s").want(t, 2, "none of its files")
	if written := must(os.ReadDir(folder)); len(written) > 0 {
		t.Errorf("it wrote %v", written)
	}
}
