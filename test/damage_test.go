package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

func TestADamagedStoreIsRebuilt(t *testing.T) {
	t.Parallel()
	s := up(t)
	var messages []events.Message
	for i := range 500 {
		messages = append(messages, command("welder", fmt.Sprint("j", i)))
	}
	file := writeFile(t, "talk.jsonl", lines(messages...))
	s.run("publish", file).want(t, 0)
	s.report()
	s.stop()
	for _, path := range must(filepath.Glob(filepath.Join(s.dir, "ingest", "*.sst"))) {
		table := must(os.ReadFile(path))
		table[len(table)/5] ^= 4
		if err := os.WriteFile(path, table, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s.up().await("fails its checksum")
	s.run("publish", file).want(t, 0)
	if r := s.report(); len(r.Commitments) != 500 || r.Duplicates != 500 {
		t.Errorf("%d commitments and %d duplicates, want 500 of each", len(r.Commitments), r.Duplicates)
	}
	s.wantReplay()
}

func TestALostRecordStopsTheStageAndTheSigning(t *testing.T) {
	t.Parallel()
	hook := newReceiver(t)
	s := up(t, "--settings", hook.settings(""))
	s.say(command("welder", "j1"), command("welder", "j2"), command("welder", "j3"))
	s.run("redact", "--message", nth("%d", 1), "--reason", "a secret").want(t, 0)
	s.run("status").want(t, 0)
	s.wantStatus(http.StatusOK, "[redacted]", http.MethodGet, "/v1/trace/shop/j1", "")
	s.run("replay", "--key", s.key()).want(t, 0)

	_, js := s.connect(nats.Token(s.token()))
	if err := must(js.Stream(t.Context(), events.StreamMessages)).DeleteMsg(t.Context(), uint64(preamble+2)); err != nil {
		t.Fatal(err)
	}
	cause := nth("record %d of MESSAGES is gone, and no redaction accounts for it", 2)
	wantHeldUp := func() {
		t.Helper()
		wantText(t, s.await("the stage is held up"), cause)
		s.wantStatus(http.StatusServiceUnavailable, "the tracker is held up", http.MethodGet, "/readyz", "")
		s.wantStatus(http.StatusOK, `keepword_stage_held_up{stage="tracker"} 1`, http.MethodGet, "/metrics", "")
		s.run("status").want(t, 1, "THE TRACKER ON", cause)
		s.run("trace", "shop", "j2").want(t, 2, cause)
		s.sees("/", cause)
		s.await("resuming from the record")
		s.say(command("welder", "later"))
		s.run("report").want(t, 2, cause)
		s.run("backup", filepath.Join(t.TempDir(), "backup.zip")).want(t, 2, cause)
		s.run("checkpoint").want(t, 0, "this is not of the newest records", cause)
		s.run("replay").want(t, 1, nth("record %d of MESSAGES is missing", 2))
	}
	wantHeldUp()
	if a := hook.alerts(1)[0]; a.Stage == nil || a.Stage.Stage != "tracker" || !strings.Contains(a.Text, cause) {
		t.Errorf("the alert is %+v", a)
	}

	// Nor is a store rebuilt over it.
	s.stop()
	s.wipe()
	s.up()
	wantHeldUp()
	eventually(t, "status says that nothing is signed", func() bool { return strings.Contains(s.run("status").stdout, "NO CHECKPOINT IS SIGNED") })
}

func TestARestoreThatWasKilledIsStartedOver(t *testing.T) {
	t.Parallel()
	s, file := up(t), filepath.Join(t.TempDir(), "backup.zip")
	s.say(command("welder", "j1"))
	key := s.key()
	s.run("backup", file).want(t, 0)
	s.stop()

	restored := newSystem(t)
	left := fstest.MapFS{"nats.restoring/jetstream/half": {}, "operator.token": {Data: []byte("half")}, "signing.key.123456": {}}
	if err := os.CopyFS(restored.dir, left); err != nil {
		t.Fatal(err)
	}
	keepword(t, nil, "", "up", "--data", restored.dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0").want(t, 2, "run `keepword restore` again")
	notes := filepath.Join(restored.dir, "notes.txt")
	if err := os.WriteFile(notes, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	keepword(t, nil, "", "restore", file, "--data", restored.dir).want(t, 2, "restore overwrites nothing")
	if err := os.Remove(notes); err != nil {
		t.Fatal(err)
	}
	keepword(t, nil, "", "restore", file, "--data", restored.dir).want(t, 0)
	restored.up()
	if restored.key() != key || len(restored.report().Commitments) != 1 {
		t.Error("it is not the system that was backed up")
	}
}
