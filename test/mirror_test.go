package test

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/service/query"
)

func TestMirrorRoundTrip(t *testing.T) {
	t.Parallel()
	for _, v := range cathedraltest.Versions() {
		t.Run(string(v), func(t *testing.T) {
			r := newMirrorRig(t, v)
			entries := 5000
			if racing() && v == cathedraltest.Newest {
				entries = 500 // The detector makes this ten times as slow, so only the harsher server gets them all.
			}
			s := r.machine().up()
			s.publishAll(awkwardRefusals("guard", 0, entries), weld("a", events.WordDone), weld("b", events.WordDone), weld("c", events.WordDecline))
			s.run("mirror", "sync").want(t, 0, fmt.Sprintf("up to date: 2 agents, %d entries", entries+1))
			guard, welder := s.fullExport("guard"), s.fullExport("welder")
			s.stop()
			if err := os.RemoveAll(s.dir); err != nil {
				t.Fatal(err)
			}

			s.up().run("mirror", "restore").want(t, 0, "opening balance", "only from a backup")
			s.wantFullExport("guard", guard)
			s.wantFullExport("welder", welder)
			s.wantWeights(1.4, 0.4)
			s.run("trust", "welder").want(t, 0, "with a balance restored as of")
			s.run("mirror", "status").want(t, 0)
		})
	}
}

func TestMirrorSummary(t *testing.T) {
	r := newMirrorRig(t, cathedraltest.Newest)
	s := r.machine().up()
	s.publishAll(awkwardRefusals("welder", 0, 8), weld("a", events.WordDecline), []events.Message{command("welder", "owed")})
	s.run("mirror", "sync").want(t, 0)
	summaries := r.memoriesOf("summary")
	if len(summaries) != 1 {
		t.Fatalf("%d summaries, want the welder's alone", len(summaries))
	}
	wantText(t, summaries[0].Content, `"against":0.4`, `"refusals":{"total":9,"holdouts":2,"derived":1}`, `[{"channel":"shop","id":"owed"}]`)
	wantNoText(t, fmt.Sprint(r.Memories()), "confidential")

	// The clock moves on, and the welder's evidence does not.
	s.publishAll([]events.Message{msg("sensor", events.WordEvent, "")})
	s.run("mirror", "sync").want(t, 0)
	if !reflect.DeepEqual(r.memoriesOf("summary"), summaries) {
		t.Error("an idle agent's summary was rewritten")
	}
}

func TestMirrorRestoreDoublesNothing(t *testing.T) {
	r := newMirrorRig(t, cathedraltest.Newest)
	first := r.machine().up()
	first.publishAll(awkwardRefusals("guard", 0, 5), weld("a", events.WordDone), weld("b", events.WordFailure))
	first.run("mirror", "sync").want(t, 0)
	first.run("mirror", "restore").want(t, 0, "already here")
	first.wantWeights(0.7, 0.6)
	guard := first.fullExport("guard")
	first.stop()

	second := r.machine().up()
	second.awaitCondition(mirror.Behind)
	second.run("mirror", "sync").want(t, 2, "restore from it first")
	for range 2 {
		second.run("mirror", "restore").want(t, 0)
		second.wantWeights(0.7, 0.6)
		second.wantFullExport("guard", guard)
	}
	second.publishAll(weld("c", events.WordDone))
	second.run("mirror", "sync").want(t, 0)
	second.run("mirror", "restore").want(t, 0)
	second.wantWeights(1.4, 0.6)
	second.stop()

	// The stored trust now includes the first machine's own attestations.
	first.up().run("mirror", "restore").want(t, 0)
	first.wantWeights(1.4, 0.6)
	first.run("mirror", "sync").want(t, 0)
}

func TestMirrorSnapshotAndDrift(t *testing.T) {
	r := newMirrorRig(t, cathedraltest.Newest)
	s := r.machine().up()
	s.publishAll(awkwardRefusals("guard", 0, 3))
	s.run("mirror", "drift").want(t, 0, "has no snapshot")
	s.run("mirror", "snapshot").want(t, 0, "vouches for 3 entries")
	s.publishAll(awkwardRefusals("guard", 3, 5))
	s.run("mirror", "sync").want(t, 0)
	job := parse[query.Job](t, s.run("mirror", "drift", "--json").want(t, 0).stdout)
	if len(job.Drift) != 1 || job.Drift[0].Added != 2 || !job.Drift[0].Server.HasSnapshot {
		t.Errorf("the drift is %+v, want 2 entries added", job.Drift)
	}
	s.stop()

	for _, m := range r.Memories() {
		r.Remove(m.ID)
	}
	fresh := r.machine().up()
	fresh.run("mirror", "drift").want(t, 1, "the tail is cut off")
	fresh.run("mirror", "restore").want(t, 1, "the tail is cut off")
}

func TestMirrorSealKeyIsMadeOnceAndNeverForARestore(t *testing.T) {
	const notice = "KEEP A COPY"
	r := newMirrorRig(t, cathedraltest.Oldest)
	s := r.machine("KEEPWORD_SEAL_KEY=").up()
	s.publishAll(awkwardRefusals("guard", 0, 3))
	s.run("mirror", "snapshot").want(t, 2, "this server has no snapshots")
	s.stop()
	key := strings.TrimSpace(string(must(os.ReadFile(filepath.Join(s.dir, "seal.key")))))
	wantOnce(t, s.log(), notice)
	wantNoText(t, s.log(), key)
	s.up().run("mirror", "sync").want(t, 0)
	guard := s.fullExport("guard")
	s.stop()
	wantNoText(t, s.log(), notice)

	stored := r.Memories()
	for _, c := range []struct{ key, cause string }{{"", "set KEEPWORD_SEAL_KEY"}, {sealKey, "wrong seal key"}} {
		fresh := r.machine("KEEPWORD_SEAL_KEY=" + c.key).up()
		fresh.publishAll(awkwardRefusals("newcomer", 0, 1))
		fresh.run("mirror", "restore").want(t, 2, c.cause)
		fresh.run("mirror", "sync").want(t, 2, c.cause)
		fresh.run("mirror", "status").want(t, 1, c.cause)
		fresh.stop()
		if _, err := os.Stat(filepath.Join(fresh.dir, "seal.key")); err == nil || !reflect.DeepEqual(r.Memories(), stored) {
			t.Fatalf("with the key %q, a key was made or the account was changed", c.key)
		}
	}
	fresh := r.machine("KEEPWORD_SEAL_KEY=" + key).up()
	fresh.run("mirror", "restore").want(t, 0)
	fresh.wantFullExport("guard", guard)
}

func TestMirrorAccountsAndBridgeForm(t *testing.T) {
	r := newMirrorRig(t, cathedraltest.Oldest)
	own := r.NewAccount()
	accounts := "KEEPWORD_MIRROR_ACCOUNTS=" + writeFile(t, "accounts.json", fmt.Sprintf(`{"guard": %q}`, own.Key))
	s := r.machine(accounts, "KEEPWORD_MIRROR_BRIDGE=true").up()
	s.publishAll(awkwardRefusals("guard", 0, 3), awkwardRefusals("scout", 0, 2))
	s.run("mirror", "sync").want(t, 0)
	s.run("mirror", "status").want(t, 0, "The account of guard", "shows holdouts", "current")
	guard, scout := s.fullExport("guard"), s.fullExport("scout")
	s.stop()
	wantOnce(t, s.log(), "shows holdouts")
	wantText(t, fmt.Sprint(own.Memories()), "REFUSAL_LEDGER:guard")
	wantNoText(t, fmt.Sprint(r.Memories()), `"guard"`)

	// What is left of the scout is all that the Python bridge would have saved.
	for _, m := range r.memoriesOf("") {
		r.Remove(m.ID)
	}
	fresh := r.machine(accounts).up()
	fresh.run("mirror", "restore").want(t, 0, `"scout" come from the Python bridge`)
	fresh.wantFullExport("guard", guard)
	fresh.wantFullExport("scout", scout)

	own.Put("REFUSAL_LEDGER:guard\n{")
	fresh.run("mirror", "sync").want(t, 1, "does not verify")
	fresh.run("mirror", "restore").want(t, 1, "Kept the sealed ledger")
}

func TestMirrorIsOffWithoutAKey(t *testing.T) {
	r := newMirrorRig(t, cathedraltest.Newest)
	s := r.machine("CATHEDRAL_API_KEY=", "KEEPWORD_SEAL_KEY=").up()
	s.publishAll(awkwardRefusals("guard", 0, 3))
	s.run("mirror", "status").want(t, 0, "The mirror is off")
	s.run("mirror", "sync").want(t, 2, "CATHEDRAL_API_KEY")
	s.wantAnswer("/readyz/persister", 200)
	for _, name := range []string{"status", "restore"} {
		s.runAnonymously("mirror", name).want(t, 2, "operator's token")
	}
	s.wantAnswer("/v1/mirror/jobs/A-B", 401)
	s.stop()
	wantOnce(t, s.log(), "the mirror is off")
	if _, err := os.Stat(filepath.Join(s.dir, "seal.key")); err == nil || r.Requests() > 0 {
		t.Errorf("it made a seal key, or some requests: %d", r.Requests())
	}
}
