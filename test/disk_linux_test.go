package test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
)

// onSmallDisk runs its arguments in namespaces of their own, with a file system of 96 MiB on $0.
const onSmallDisk = `mount -t tmpfs -o size=96m tmpfs "$0" && exec "$@"`

func TestAFullDiskIsRefusedAndRecoveredFrom(t *testing.T) {
	t.Parallel()
	s := newSystem(t)
	unshare := []string{"--user", "--map-root-user", "--mount", "sh", "-c", onSmallDisk, s.dir}
	if out, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil {
		t.Skipf("this machine allows no mounting: %v %s", err, out)
	}
	s.process = start(t, nil, must(exec.LookPath("unshare")),
		append(unshare, filepath.Join(bin, "keepword"), "up", "--data", s.dir, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0")...)
	ready := parse[map[string]string](t, s.await(`"message":"ready"`))
	s.URL, s.NATS, s.dir = ready["http"], ready["nats"], fmt.Sprintf("/proc/%d/root%s", s.cmd.Process.Pid, s.dir)

	filler, stored := filepath.Join(s.dir, "filler"), 0
	fill := func(mebibytes int) { _ = os.WriteFile(filler, make([]byte, mebibytes<<20), 0o600) } // It may not all fit.
	post := func() int {
		m := command("welder", fmt.Sprint("j", stored), saying(strings.Repeat("x", 200<<10)))
		status, _ := s.request(http.MethodPost, "/v1/events", lines(m))
		if status == http.StatusAccepted {
			stored++
		}
		return status
	}
	_, js := s.connect()
	takesFromNATS := func() bool {
		m := msg("meter", events.WordEvent, "")
		_, err := js.Publish(t.Context(), m.Subject(events.DefaultPrefix), must(m.Encode()))
		return err == nil
	}
	wantAllJudged := func() {
		t.Helper()
		if r := s.report(); len(r.Commitments) != stored || stored == 0 {
			t.Fatalf("%d of %d COMMANDs are tracked", len(r.Commitments), stored)
		}
	}

	// keepword fills the disk itself.
	fill(60)
	s.feed("fits", "artefact", "put", "small", "-").want(t, 0)
	s.feed(strings.Repeat("x", 8<<20), "artefact", "put", "large", "-").want(t, 2, "there is no room")
	eventually(t, "a post is refused", func() bool { return post() != http.StatusAccepted })
	if err := os.WriteFile(filler+"-2", make([]byte, 4<<20), 0o600); err != nil { // So that what a store frees makes no difference.
		t.Fatal(err)
	}
	s.await("no message is taken")
	eventually(t, "NATS takes no message", func() bool { return !takesFromNATS() })
	if status := post(); status != http.StatusInsufficientStorage {
		t.Fatalf("on a full disk HTTP answers %d", status)
	}
	s.wantStatus(http.StatusServiceUnavailable, "there is no room", http.MethodGet, "/readyz", "")
	s.run("status").want(t, 1, "NO MESSAGE IS TAKEN")
	wantAllJudged()
	s.run("replay", "--key", s.key()).want(t, 0)

	// Something else takes the reserve too.
	fill(96)
	if status := post(); status != http.StatusInsufficientStorage {
		t.Fatalf("with no byte free HTTP answers %d", status)
	}
	s.run("amend", "cancel", "--agent", "welder", "--reason", "no room").want(t, 2, "there is no room")
	wantAllJudged()

	fill(0)
	eventually(t, "both doors are open", func() bool { return takesFromNATS() && post() == http.StatusAccepted })
	wantAllJudged()
	s.run("replay", "--key", s.key()).want(t, 0)
}
