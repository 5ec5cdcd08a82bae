package test

import (
	"bytes"
	"context"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"golang.org/x/mod/sumdb/note"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/replay"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/front/api"
)

func (s *system) key() string { return strings.TrimSpace(s.run("key", "show").want(s.t, 0).stdout) }

// wantReplay wants a replay with no fault, in which every fact was recomputed.
func (s *system) wantReplay(args ...string) {
	s.t.Helper()
	r := parse[replay.Verification](s.t, s.run(append([]string{"replay", "--json"}, args...)...).want(s.t, 0).stdout)
	if r.Signed != r.Records || r.Recomputed == 0 || r.Unjudged.Count+r.ByPolicy.Count+r.OlderRules.Count+r.Unseen.Count > 0 {
		s.t.Errorf("the replay is not whole: %+v", r)
	}
}

// sayEverything has every kind of record written.
func (s *system) sayEverything() {
	s.run("artefact", "put", filepath.Join(artefacts, "survey.txt")).want(s.t, 0)
	var talk []events.Message
	for _, path := range must(filepath.Glob("testdata/cases/*.jsonl")) {
		for line := range strings.Lines(string(must(os.ReadFile(path)))) {
			m := must(events.Decode(nil, []byte(line)))
			if m.Channel != "readings" {
				m.Channel = strings.TrimSuffix(filepath.Base(path), ".jsonl")
			}
			m.ID += path
			talk = append(talk, m)
		}
	}
	talk = append(talk, command("welder", "late", within(time.Millisecond)), refusalOf("welder", "the holdout", true), refusalOf("welder", "in the open", false))
	s.feed(lines(talk...)+"oops", "publish", "-").want(s.t, 1)
	s.run("amend", "void", "--kind", "failure", "--reason", "a test").want(s.t, 0)
	eventually(s.t, "the timer has fired", func() bool { return strings.Contains(strings.Join(findings(s.report()), ","), "expired welder late") })
}

func TestAnUntouchedRecordHolds(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.sayEverything()
	key, state := s.key(), filepath.Join(t.TempDir(), "witness.json")
	witness := start(t, nil, "keepword", "witness", "--url", s.URL, "--key", key, "--state", state, "--every", "50ms")
	witness.await("is kept")
	s.wantReplay("--key", key)

	s.kill()
	witness.await("will look again")
	witness.stop()
	s.up("--confidence-done", "0.2")
	s.say(command("welder", "new"), msg("welder", events.WordDone, "new"))
	rotated := strings.TrimSpace(s.run("key", "rotate").want(t, 0).stdout)
	s.wantReplay("--key", key, "--checkpoint", state)
	s.wantReplay("--key", rotated)
	s.run("witness", "--once", "--key", key, "--state", state).want(t, 0)

	_, signed := s.request(http.MethodGet, "/v1/checkpoint/LEDGER", "")
	if _, err := note.Open([]byte(signed), note.VerifierList(must(note.NewVerifier(rotated)))); err != nil || rotated == key {
		t.Errorf("%v in %s", err, signed)
	}
	s.wantSchemas("checkpoint")
}

func TestBundles(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.sayEverything()
	key := s.key()
	offline := func(bundle string, args ...string) result {
		return keepword(t, nil, bundle, append([]string{"replay", "--bundle", "-", "--key", key, "--url", "nowhere"}, args...)...)
	}
	export := func(args ...string) string { return s.run(append([]string{"export"}, args...)...).want(t, 0).stdout }

	whole, channel := export(), export("--channel", "evidence-against")
	offline(whole).want(t, 0, "The record holds", "without holdouts")
	offline(export("--full")).want(t, 0, "The record holds")
	offline(channel).want(t, 0, "The record holds", "(evidence-against, without holdouts)")
	offline(export("--since", "1h")).want(t, 0, "came out as recorded")
	offline(export("--since", s.report().AsOf.Format(time.RFC3339Nano))).want(t, 0, "came out as recorded", "stands on a signed snapshot")
	offline(export("--until", s.report().Commitments[20].Opened.Format(time.RFC3339Nano))).want(t, 0, "The record holds")
	if strings.Contains(whole, "the holdout") || !strings.Contains(whole, "in the open") || strings.Contains(channel, "It hangs true") || !strings.Contains(channel, "No power") {
		t.Error("a bundle shows what it should not, or hides what it should show")
	}

	offline(strings.Replace(channel, "No power", "All done", 1)).want(t, 1, "MESSAGES is not what was signed")
	offline(strings.Replace(channel, `"channel":"evidence-against"`, `"channel":"handoff"`, 1)).want(t, 1, "claims to select")
	for _, bundle := range []string{whole, export("--since", s.report().Commitments[1].Opened.Format(time.RFC3339Nano))} {
		// With no checkpoint, only its text can show that a message's envelope lies.
		lines := slices.DeleteFunc(strings.Split(bundle, "\n"), func(line string) bool { return strings.HasPrefix(line, `{"checkpoint"`) })
		i := slices.IndexFunc(lines, func(line string) bool {
			return strings.Contains(line, `"kind":"DONE"`) && strings.Contains(line, `"nonce"`)
		})
		lines[i] = strings.Replace(lines[i], `"kind":"DONE"`, `"kind":"FAILURE"`, 1)
		offline(strings.Join(lines, "\n")).want(t, 1, "of MESSAGES is not what its envelope says")
	}
	header, rest, _ := strings.Cut(whole, "\n")
	offline(header+"\n"+`{"end":true}`).want(t, 1, "no checkpoint")
	offline(header+"\n"+strings.Replace(rest, `{"end":true}`, `{"end":true,"record":{}}`, 1)).want(t, 2, "out of place")
	offline(whole[:len(whole)/2]).want(t, 2, "cut short")
	key = strings.TrimSpace(up(t).key())
	offline(whole).want(t, 1, "not signed by that key")
	s.runAnonymously("export").want(t, 2, "operator's token")
}

// No later input of the window shows it up, and the attestor reads no fact of the kind that it names.
func TestAForgeryAtTheEndOfAWindowIsCaught(t *testing.T) {
	t.Parallel()
	s := up(t)
	elsewhere := func(m *events.Message) { m.Channel = "hall" } // In another partition.
	s.say(command("welder", "j1"), msg("welder", events.WordDone, "j1"), msg("welder", events.WordEvent, ""))
	since := s.report().Commitments[0].Opened
	_, js := s.connect(nats.Token(s.token()))
	forged := must(must(js.Stream(t.Context(), "ATTESTATIONS")).GetMsg(t.Context(), preamble+1))
	must(js.PublishMsg(t.Context(), &nats.Msg{Subject: forged.Subject, Header: nats.Header{bus.DoneHeader: {nth("%d", 3)}}, Data: forged.Data}))
	s.say(command("welder", "j2", elsewhere), msg("welder", events.WordDone, "j2", elsewhere), command("welder", "j3", elsewhere))
	until := s.report().Commitments[2].Opened

	window := s.run("export", "--since", since.Format(time.RFC3339Nano), "--until", until.Format(time.RFC3339Nano)).want(t, 0).stdout
	keepword(t, nil, window, "replay", "--bundle", "-", "--key", s.key()).want(t, 1, nth("forged: record %d of ATTESTATIONS", 2))
}

func TestReplayAnswersQuestions(t *testing.T) {
	t.Parallel()
	s := up(t, "--without", "attestor")
	s.service("policy").await("started")
	for _, id := range []string{"j1", "j2"} {
		s.say(command("welder", id, expecting(events.Expect{Contains: map[string]string{"j1": "proof"}[id]})), msg("welder", events.WordDone, id))
	}
	then := s.report()
	s.say(command("welder", "j3"), msg("welder", events.WordFailure, "j3"))
	s.run("replay").want(t, 0, "Judged otherwise by a user's policy: 1", `"j2"`)

	past := parse[replay.Verification](t, s.run("replay", "--json", "--until", then.AsOf.Format(time.RFC3339Nano)).want(t, 0).stdout)
	if diff := cmp.Diff(outcomeOf(t, then), outcomeOf(t, *past.State), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Error(diff)
	}
	// Recorded: 1 / (2 + 0.8 + 0.6). Otherwise: (1 + 0.7) / (2 + 0.7 + 0.8 + 0).
	s.run("replay", "--settings", writeFile(t, "s.toml", "confidence.failure = 0")).want(t, 0, "welder  0.29      0.49      +0.19")
}

func TestReceipts(t *testing.T) {
	t.Parallel()
	s := up(t)
	s.say(
		command("welder", "j1", saying("Repair the gate")), command("welder", "another job", saying("Someone else's business")),
		msg("welder", events.WordDone, "j1"), msg("planner", events.WordReview, "j1", func(m *events.Message) { m.Verdict = events.Challenge }),
		refusalOf("welder", "in the open", false), refusalOf("welder", "the holdout", true),
	)
	key := writeFile(t, "keepword.pub", s.key()+"\r\n")
	check := func(receipt string) result { return keepword(t, nil, receipt, "check", "-", "--key", key) }
	receipt := s.runAnonymously("prove", "shop", "j1").want(t, 0).stdout
	check(receipt).want(t, 0, `planner said COMMAND for "j1" in shop: "Repair the gate"`, "welder said DONE", "is FULFILLED", "welder: SOUND", "CHALLENGED", "no longer counts")
	if strings.Contains(receipt, "another job") {
		t.Error("the receipt tells of another commitment")
	}
	check(strings.Replace(receipt, "gate", "gait", 1)).want(t, 1, nth("record %d of MESSAGES is not the one that was signed", 1))
	check(s.runAnonymously("prove", "--agent", "welder", "--entry", "1").want(t, 0).stdout).want(t, 0, "in the open")
	check(s.run("prove", "--agent", "welder").want(t, 0).stdout).want(t, 0, "the holdout")
	s.runAnonymously("prove", "--agent", "welder").want(t, 2, "withheld")
	s.run("prove", "shop", "j9").want(t, 2, "no such commitment")

	// An export that was cut off verifies by itself, and not against a known head.
	cut := s.run("ledger", "export", "welder").want(t, 0).stdout
	s.say(refusalOf("welder", "later", true))
	head := writeFile(t, "head.json", s.runAnonymously("checkpoint", "--agent", "welder").want(t, 0).stdout)
	s.feed(cut, "ledger", "verify", "-").want(t, 0)
	s.feed(cut, "ledger", "verify", "-", "--checkpoint", head, "--key", key).want(t, 1, "cut off")
	s.feed(cut, "ledger", "verify", "-", "--head", s.report().Refusals[0].Hash).want(t, 1, "cut off")
	s.feed(s.run("ledger", "export", "welder").stdout, "ledger", "verify", "-", "--checkpoint", head, "--key", key).want(t, 0, "does not vouch for entries 1 to 2")
	whole := s.run("ledger", "export", "welder", "--full").stdout
	if r := s.feed(whole, "ledger", "verify", "-", "--checkpoint", head, "--key", key).want(t, 0, "known head, at entry 3"); strings.Contains(r.stdout, "Warning") {
		t.Error(r.stdout)
	}
	forged := `{"agent_id": "welder", "entries": [], "version": 1, "withheld": [{"index": 0, "prev_hash": "GENESIS", "entry_hash": "` + s.report().Refusals[0].Hash + `"}]}`
	s.feed(forged, "ledger", "verify", "-", "--checkpoint", head, "--key", key).want(t, 1)
}

// filesWith returns the files under dir that hold text.
func filesWith(dir, text string) (paths []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func TestRedaction(t *testing.T) {
	t.Parallel()
	const secret = "hunter2"
	s := up(t)
	leak, holdout := command("welder", "j1", saying("Log in with "+secret)), refusalOf("welder", strings.Repeat("long ", 400)+secret, true)
	s.say(refusalOf("welder", "before", false), leak, leak, msg("welder", events.WordDecline, "j1", saying("no")))
	s.report()
	s.feed(lines(holdout, holdout)+`{"oops": "`+secret+`"}`, "publish", "-").want(t, 1)
	key, before, receipt := s.key(), s.report(), s.run("prove", "shop", "j1").want(t, 0).stdout
	if len(filesWith(filepath.Join(s.dir, "verifier"), secret)) == 0 {
		t.Fatal("the search of the files finds nothing even before")
	}

	s.runAnonymously("redact", "--message", nth("%d", 1), "--reason", "a password").want(t, 2, "operator's token")
	s.run("redact", "--message", nth("%d", 1)).want(t, 2, "reason")
	s.run("redact", "--message", nth("%d", 1), "--reason", "a password", "--dry-run").want(t, 0, "This would erase the text of 4 records")
	s.run("redact", "--message", nth("%d", 1), "--reason", "a password", "--by", "ada").want(t, 0, nth("MESSAGES #%d", 2), "welder  entry 2", "backups", "Cathedral")
	s.run("redact", "--message", nth("%d", 1), "--reason", "once more").want(t, 0)
	s.run("redact", "--agent", "welder", "--entry", "3", "--reason", "a password").want(t, 0, "Erased the text of 3 records")
	s.run("redact", "--message", nth("%d", 4), "--reason", "a password").want(t, 0, "rejected")

	gone := func() {
		t.Helper()
		for _, args := range [][]string{
			{"report", "--json"}, {"trace", "shop", "j1"}, {"export", "--full"}, {"prove", "shop", "j1"},
			{"ledger", "export", "welder", "--full"}, {"ledger", "show", "welder", "--full", "--json"}, {"backup", "-"},
			{"identity", "predict", "welder", "--situation", "Log in", "--option", "comply", "--option", "decline", "--json"},
		} {
			if r := s.run(args...); r.status == 2 || strings.Contains(r.stdout, secret) {
				t.Errorf("%s fails or shows the secret: %.300s", args, r.stderr)
			}
		}
		if paths := filesWith(s.dir, secret); len(paths) > 0 {
			t.Errorf("the secret is still in %s", paths)
		}
		s.run("replay", "--key", key).want(t, 0, "Redacted: 8", "by ada: a password")
		s.wantChains(s.report())
	}
	gone()
	keepword(t, nil, receipt, "check", "-", "--key", key).want(t, 0)
	keepword(t, nil, s.run("prove", "shop", "j1").stdout, "check", "-", "--key", key).want(t, 0, "its text is redacted")
	s.wantSchemas("redaction")

	// The chain goes on from the erased entry, also when every store is rebuilt.
	s.stop()
	s.wipe()
	if err := os.RemoveAll(filepath.Join(s.dir, "notary")); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(before.Refusals, s.up().report().Refusals); diff != "" {
		t.Error(diff)
	}
	s.say(command("welder", "j2"), msg("welder", events.WordDecline, "j2", saying("no")))
	gone()
	export := s.run("ledger", "export", "welder", "--full").stdout
	other := up(t)
	other.feed(export, "ledger", "import", "-").want(t, 0)
	wantText(t, other.run("ledger", "export", "welder", "--full").stdout, export)
}

func TestABackupTakenUnderLoad(t *testing.T) {
	t.Parallel()
	s, k := up(t), newTalkers(4, 1)[0]
	s.feed("a body", "artefact", "put", "a.txt", "-").want(t, 0)
	if err := k.overHTTP(t.Context(), s.URL); err != nil {
		t.Fatal(err)
	}
	key, acked := s.key(), uint64(len(k.acked))
	ctx, cancel := context.WithCancel(t.Context())
	loaded := make(chan struct{})
	go func() {
		defer close(loaded)
		for n := 0; n < 100 && k.overHTTP(ctx, s.URL) == nil; n++ {
			time.Sleep(time.Millisecond)
		}
	}()
	file := filepath.Join(t.TempDir(), "backup.zip")
	s.run("backup", file).want(t, 0)
	cancel()
	<-loaded
	s.kill()

	keepword(t, nil, "", "restore", file, "--data", s.dir).want(t, 2, "not an empty folder")
	restored := newSystem(t)
	damaged := must(os.ReadFile(file))
	damaged[len(damaged)/2] ^= 1
	keepword(t, nil, string(damaged), "restore", "-", "--data", restored.dir).want(t, 2, "damaged")
	keepword(t, nil, "", "restore", file, "--data", restored.dir).want(t, 0)
	restored.up().wantReplay("--key", key)
	restored.run("artefact", "get", "a.txt").want(t, 0, "a body")
	if r := must(report.Gather(t.Context(), api.Client{URL: restored.URL}, report.Whole)); r.Messages < acked || restored.token() != s.token() {
		t.Errorf("%d messages, of which %d were acknowledged before the backup", r.Messages, acked)
	}
}

func TestNothingIsSignedThatIsNotOnDisk(t *testing.T) {
	t.Parallel()
	s := up(t, "--no-sync")
	s.say(command("welder", "j1"))
	s.run("checkpoint").want(t, 2, "--no-sync")
	s.run("replay").want(t, 0, "0 of", "signing no checkpoint")
}
