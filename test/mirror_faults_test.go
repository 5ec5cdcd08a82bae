package test

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/service/query"
)

func TestMirrorSurvivesKills(t *testing.T) {
	t.Parallel()
	for _, v := range cathedraltest.Versions() {
		t.Run(string(v), func(t *testing.T) {
			r := newMirrorRig(t, v)
			s := r.machine().up("--without", "persister")
			s.publishAll(weld("a", events.WordDone))
			// Each persister has more to store, and dies with a write landed and
			// not answered: its first, its second or its third.
			for round := range 4 {
				s.publishAll(awkwardRefusals("guard", 100*round, 100*round+100), awkwardRefusals("scout"+strings.Repeat("+", round), 0, 1))
				landed, killed, fatal := make(chan struct{}), make(chan struct{}), r.Writes()+1+round%3
				r.AfterWrite(func(w cathedraltest.Write) {
					if w.N == fatal {
						close(landed)
						<-killed
					}
				})
				p := s.service("persister")
				select {
				case <-landed:
				case <-time.After(patience):
					t.Errorf("round %d made too few writes", round)
				}
				p.kill()
				close(killed)
			}
			s.service("persister").await("started")
			s.run("mirror", "sync").want(t, 0)
			r.wantRestored(s, "guard", "scout+++").wantWeights(0.7, 0)
		})
	}
}

func TestMirrorWithTwoPersisters(t *testing.T) {
	t.Parallel()
	for _, v := range cathedraltest.Versions() {
		t.Run(string(v), func(t *testing.T) {
			r := newMirrorRig(t, v)
			s := r.machine().up("--without", "persister")
			s.publishAll(awkwardRefusals("guard", 0, 200), weld("a", events.WordDone))
			// Neither's first write lands until both have found the account empty.
			both := make(chan struct{})
			release := sync.OnceFunc(func() { close(both) })
			defer release()
			r.BeforeWrite(func(w cathedraltest.Write) cathedraltest.Fault {
				if w.N == 2 {
					release()
				}
				<-both
				return cathedraltest.None
			})
			for _, p := range []*process{s.service("persister"), s.service("persister")} {
				p.await("started")
			}
			// Each job is polled at the persister that took it.
			for round := range 4 {
				s.publishAll(awkwardRefusals("guard", 200+20*round, 220+20*round))
				s.run("mirror", "sync").want(t, 0)
			}
			r.wantRestored(s, "guard").wantWeights(0.7, 0)
		})
	}
}

func TestMirrorCatchesUpAfterAnOutage(t *testing.T) {
	r := newMirrorRig(t, cathedraltest.Newest)
	s := r.machine().up()
	s.awaitCaughtUp()

	r.SetDown(true)
	s.publishAll(awkwardRefusals("guard", 0, 50), weld("a", events.WordDone))
	s.wantWeights(0.7, 0)
	s.awaitMirror("the outage shows", func(m query.Mirror) bool { return m.Has(mirror.Unreachable) && m.Backlog == 50 && m.Retrying != "" })
	s.run("mirror", "sync").want(t, 2, "the server is unavailable")
	r.SetDown(false)
	s.awaitCaughtUp()

	// With a request hanging, the pipeline goes on and the system stops cleanly.
	r.SetDelay(time.Hour)
	before := r.Requests()
	s.publishAll(awkwardRefusals("guard", 50, 60))
	eventually(t, "a request hangs", func() bool { return r.Requests() > before })
	s.publishAll(awkwardRefusals("guard", 60, 70), weld("b", events.WordFailure))
	s.wantWeights(0.7, 0.6)
	s.run("mirror", "status").want(t, 0, "20 entries")
	s.stop()
	r.SetDelay(0)
	s.up().awaitCaughtUp()
	r.wantRestored(s, "guard")
}

func TestMirrorConditionsShowInReadiness(t *testing.T) {
	r := newMirrorRig(t, cathedraltest.Newest)
	r.SetRevoked(true)
	s := r.machine().up("--without", "persister")
	s.wantAnswer("/readyz", 200)
	s.publishAll(awkwardRefusals("guard", 0, 200))
	p := s.service("persister", "--health", "127.0.0.1:0")
	own := &system{t: t, URL: parse[map[string]any](t, p.await("listening"))["health"].(string)}
	p.await(`"condition":"bad_key"`)

	var said strings.Builder
	wantCondition := func(kind, cause string) {
		t.Helper()
		said.WriteString(s.run("mirror", "sync").want(t, 2, cause).stderr)
		said.WriteString(s.run("mirror", "status").want(t, 1, kind, cause).stdout)
		s.wantAnswer("/readyz", 200, kind)
		s.wantAnswer("/readyz/persister", 503, kind)
		own.wantAnswer("/readyz", 503, kind)
	}
	wantCondition("bad_key", "check CATHEDRAL_API_KEY")
	r.SetQuota(4)
	r.SetRevoked(false)
	wantCondition("quota", "the account is full")

	r.SetQuota(1000)
	s.run("mirror", "sync").want(t, 0)
	s.wantAnswer("/readyz/persister", 200)
	own.wantAnswer("/readyz", 200)
	p.stop()
	wantNoText(t, said.String()+p.log()+s.log(), r.Key, sealKey, "confidential")
}

func TestMirrorRefusesDamageAndForks(t *testing.T) {
	r := newMirrorRig(t, cathedraltest.Newest)
	s := r.machine().up()
	s.publishAll(awkwardRefusals("guard", 10, 200), weld("a", events.WordDone))
	s.run("mirror", "sync").want(t, 0)
	guard := s.fullExport("guard")
	s.stop()

	fresh := r.machine().up()
	wantRefused := func(cause string) {
		t.Helper()
		fresh.run("mirror", "restore").want(t, 1, cause, "Nothing was restored")
		if got := fresh.report(); len(got.Refusals)+len(got.Trust) > 0 {
			t.Fatalf("something was restored: %+v", got)
		}
	}
	// A segment's header goes on with its first index.
	segments := r.memoriesOf("segment")
	at := slices.IndexFunc(segments, func(m cathedral.Memory) bool { return strings.HasPrefix(strings.Fields(m.Content)[4], "0-") })
	first, other := segments[at], segments[(at+1)%len(segments)]
	header, body, _ := strings.Cut(first.Content, "\n")
	_, otherBody, _ := strings.Cut(other.Content, "\n")

	r.Edit(first.ID, header+"\n"+strings.ToUpper(body))
	wantRefused("changed since it was stored")
	r.Edit(first.ID, header+"\n"+otherBody)
	wantRefused("reordered")
	r.Remove(first.ID)
	wantRefused("missing")
	fresh.run("mirror", "restore", "--salvage").want(t, 0, "Not restored", "opening balance")
	fresh.wantWeights(0.7, 0)
	fresh.stop()

	// The machine that has the ledger mends the mirror.
	s.up().awaitMirror("the ledger is stored again", func(m query.Mirror) bool { return m.SealKeyID != "" && m.Backlog == 0 })
	s.stop()
	stored := r.memoriesOf("segment")
	fresh.up().publishAll(awkwardRefusals("guard", 0, 1))
	fresh.run("mirror", "sync").want(t, 1, "forks at entry 1")
	fresh.run("mirror", "restore").want(t, 1, "forks from guard's ledger at entry 1")
	if !reflect.DeepEqual(r.memoriesOf("segment"), stored) {
		t.Error("a forked chain was overwritten")
	}
	fresh.stop()
	last := r.machine().up()
	last.run("mirror", "restore").want(t, 0)
	last.wantFullExport("guard", guard)
}
