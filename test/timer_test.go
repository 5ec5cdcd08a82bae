package test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
)

func within(d time.Duration) func(*events.Message) { return func(m *events.Message) { m.Timeout = d } }

func (s *system) awaitFindings(want ...string) {
	s.t.Helper()
	eventually(s.t, "there are that many findings", func() bool { return len(s.report().Findings) >= len(want) })
	wantRows(s.t, findings(s.report()), want...)
}

func TestExpiryOnASilentBus(t *testing.T) {
	t.Parallel()
	s := up(t, "--stall", "1s")
	s.say(command("welder", "j1", within(time.Second)), command("welder", "idle"))
	s.awaitFindings("expired welder j1", "stalled welder idle")

	// One timer has fired before the restart, and another falls due across it.
	s.say(command("welder", "j2", within(time.Second)))
	s.kill()
	s.up("--stall", "1s")
	s.awaitFindings("expired welder j1", "expired welder j2", "stalled welder idle")

	s.stop()
	s.wipe()
	s.up("--stall", "1s")
	s.say(msg("welder", events.WordDone, "j1"))
	s.awaitFindings("expired welder j1", "expired welder j2", "late_reply welder j1", "stalled welder idle")
}

func TestAReplyStoredOnTimeIsNotLate(t *testing.T) {
	t.Parallel()
	s := up(t, "--without", "ingest")
	tracker := func() *process {
		p := s.service("ingest", "--http", "127.0.0.1:0")
		p.await(`"message":"ready"`)
		return p
	}
	// The front of up stores a batch in one write, so the DONE is on time however slow the machine is.
	due := within(500 * time.Millisecond)
	tracker().kill()
	s.feed(lines(command("welder", "kept", due), command("welder", "broken", due), msg("welder", events.WordDone, "kept")), "publish", "-").want(t, 0)
	stored := time.Now()
	eventually(t, "both are overdue", func() bool { return time.Since(stored) > time.Second })
	tracker()
	s.awaitFindings("expired welder broken")
	wantRows(t, attestations(s.report()), "kept SOUND 0.7")
}

// More timers than one atomic batch holds are due before one message.
func TestAStormOfTimers(t *testing.T) {
	t.Parallel()
	s := up(t)
	var storm []events.Message
	deadline := time.Now().Add(-time.Hour)
	for i := range 700 {
		storm = append(storm, command("welder", fmt.Sprint(i), within(time.Second)))
	}
	storm = append(storm, command("welder", "overdue", func(m *events.Message) { m.Deadline = deadline }))
	s.feed(lines(storm...), "publish", "-").want(t, 0)
	s.stop()
	stopped := time.Now()
	eventually(t, "all are overdue", func() bool { return time.Since(stopped) > time.Second })
	s.up()
	s.say(msg("clock", events.WordEvent, ""))
	if got := findings(s.report()); len(got) != len(storm) || len(slices.Compact(got)) != len(storm) {
		t.Errorf("%d findings for %d expiries", len(got), len(storm))
	}
}
