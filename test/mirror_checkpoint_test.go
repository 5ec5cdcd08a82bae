package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
)

func TestTheMirrorKeepsACheckpointThatARollbackCannotReplace(t *testing.T) {
	rig := newMirrorRig(t, cathedraltest.Oldest)
	s, backup := rig.machine().up(), filepath.Join(t.TempDir(), "backup.zip")
	kept := func() string {
		memories := rig.memoriesOf("checkpoint")
		if len(memories) != 1 {
			t.Fatalf("the mirror has %d checkpoints", len(memories))
		}
		_, checkpoint, _ := strings.Cut(memories[0].Content, "\n")
		return checkpoint
	}
	s.say(refusalOf("welder", "first", false))
	s.run("mirror", "sync").want(t, 0)
	s.run("backup", backup).want(t, 0)
	s.say(msg("meter", events.WordEvent, ""))
	s.run("mirror", "sync").want(t, 0)
	before := kept()
	s.wantReplay("--checkpoint", writeFile(t, "kept.json", before))

	s.stop()
	if err := os.RemoveAll(s.dir); err != nil {
		t.Fatal(err)
	}
	keepword(t, nil, "", "restore", backup, "--data", s.dir).want(t, 0)
	s.up().say(msg("meter", events.WordEvent, ""), msg("meter", events.WordEvent, ""))
	if r := s.run("mirror", "sync"); r.status == 0 || !strings.Contains(r.stdout+r.stderr, "disagrees with the checkpoint kept in Cathedral") || kept() != before {
		t.Errorf("after a rollback, sync gives %+v", r)
	}
	s.run("replay", "--checkpoint", writeFile(t, "kept.json", before)).want(t, 1, "MESSAGES is not what was signed")
}
