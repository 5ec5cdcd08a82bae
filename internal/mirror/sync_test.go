package mirror_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/mirror/format"
)

func TestRoundTripThroughFaults(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, v cathedraltest.Version) {
		r := newRig(t, v)
		r.log("a <b> refusal ledger", awkward(0, 4500/shrink)...)
		r.log("代理", awkward(4500/shrink, 5000/shrink)...)
		r.summaries["代理"] = trusted
		r.BeforeWrite(func(w cathedraltest.Write) cathedraltest.Fault { return cathedraltest.Fault(w.N % 5 % 3) })
		m := r.start(func(c *mirror.Config) { c.Shared = r.Client(cathedral.WithRetries(5, time.Microsecond)) })
		check(t, m.Sync(t.Context(), r))
		if s := m.Status(); s.Backlog != 0 || s.Synced.IsZero() || s.Accounts[0].Memories != len(r.Memories()) {
			t.Errorf("status: %+v", s)
		}
		restored := r.restore()
		r.wantWhole(restored)
		if want := []mirror.Balance{{Agent: "代理", Trust: trusted.Trust, Origin: "first"}}; !reflect.DeepEqual(restored.Balances, want) {
			t.Errorf("balances: %+v", restored.Balances)
		}
		for _, memory := range r.Memories() {
			if strings.Contains(memory.Content, "secret ") || strings.Contains(memory.Content, "refusal ledger") {
				t.Fatalf("in the clear: %s", memory.Content)
			}
		}
	})
}

func TestSteadyStateIsCheap(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	for range 200 {
		r.Put("the agent's own memory")
	}
	r.log("a", awkward(10, 300)...)
	m := r.start()
	cost := func() int {
		before := r.Requests()
		check(t, m.Sync(t.Context(), r))
		return r.Requests() - before
	}
	cost()
	if n := cost(); n != 1 {
		t.Errorf("an idle sync made %d requests", n)
	}
	r.log("a", awkward(300, 301)...)
	if n := cost(); n > 4 {
		t.Errorf("one entry took %d requests", n)
	}
	r.wantWhole(r.restore())
}

func TestSummaryIsRewrittenAtABoundedRate(t *testing.T) {
	r, now := newRig(t, cathedraltest.Oldest), epoch
	m := r.start(func(c *mirror.Config) { c.Now = func() time.Time { return now } })
	lists := func(id string) bool {
		stored := r.stored(format.KindSummary)
		return len(stored) == 1 && stored[0].Category == cathedral.Identity && strings.Contains(stored[0].Content, id)
	}
	open := func(id string) {
		r.summaries["a"] = format.Summary{Open: []format.Commitment{{Channel: "shop", CorrelationID: id}}}
	}
	open("job-1")
	check(t, m.Sync(t.Context(), r))
	open("job-2")
	check(t, r.start().Sync(t.Context(), r))
	if !lists("job-1") {
		t.Error("rewritten too soon, after a restart")
	}
	now = now.Add(mirror.DefaultSummaryEvery)
	check(t, m.Sync(t.Context(), r))
	if !lists("job-2") {
		t.Error("not rewritten when due")
	}
	open("job-3")
	check(t, m.Flush(t.Context(), r))
	if !lists("job-3") {
		t.Error("not rewritten by Flush")
	}
	before := r.Writes()
	now = now.Add(time.Hour)
	check(t, m.Flush(t.Context(), r))
	if r.Writes() != before {
		t.Error("rewritten with no change")
	}
}

func TestConditionsComeAndGo(t *testing.T) {
	for kind, set := range map[mirror.ConditionKind]func(*rig, bool){
		mirror.Unreachable: (*rig).SetDown,
		mirror.BadKey:      (*rig).SetRevoked,
		mirror.Quota:       func(r *rig, on bool) { r.SetQuota(map[bool]int{true: 1, false: 1000}[on]) },
	} {
		r := newRig(t, cathedraltest.Newest)
		m := r.start()
		r.log("a", awkward(0, 5)...)
		check(t, m.Sync(t.Context(), r))
		r.log("a", awkward(5, 8)...)
		set(r, true)
		if err := m.Sync(t.Context(), r); err == nil || !m.Status().Has(kind) || m.Status().Backlog != 3 {
			t.Errorf("%s: %v, with status %+v", kind, err, m.Status())
		}
		set(r, false)
		check(t, m.Sync(t.Context(), r))
		if len(m.Status().Conditions) != 0 || m.Status().Backlog != 0 {
			t.Errorf("%s: afterwards %+v", kind, m.Status())
		}
		r.wantWhole(r.restore())
	}
}

func TestFullAccountKeepsTrustCurrent(t *testing.T) {
	eachVersion(t, func(t *testing.T, v cathedraltest.Version) {
		r := newRig(t, v)
		r.SetQuota(10)
		r.log("a", awkward(0, 400)...)
		for range 2 {
			if err := r.start().Flush(t.Context(), r); !errors.Is(err, cathedral.ErrQuota) {
				t.Fatal(err)
			}
			r.summaries["a"] = trusted
		}
		restored := r.restore()
		r.wantPrefixes(restored)
		if len(restored.Ledgers) != 1 || len(restored.Balances) != 1 {
			t.Errorf("restored %d ledgers and %d balances", len(restored.Ledgers), len(restored.Balances))
		}
	})
}

func TestExpiryIsACondition(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.ExpireAfter(time.Hour)
	r.log("a", awkward(0, 1)...)
	if m := r.start(); m.Sync(t.Context(), r) == nil || !m.Status().Has(mirror.Expiring) {
		t.Errorf("status: %+v", m.Status())
	}
}

func TestStatusDoesNotWaitForTheServer(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 3)...)
	m, backlogs := r.start(), make(chan int, 100)
	r.AfterWrite(func(cathedraltest.Write) { backlogs <- m.Status().Backlog })
	check(t, m.Sync(t.Context(), r))
	if n := <-backlogs; n != 3 {
		t.Errorf("backlog %d during the first write", n)
	}
}

func TestAccountsOfTheirOwn(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	own := r.NewAccount()
	withOwn := func(c *mirror.Config) { c.Own = map[string]*cathedral.Client{"b": own.Client()} }
	r.log("a", awkward(0, 5)...)
	r.log("b", awkward(0, 3)...)
	alone := r.start(withOwn, func(c *mirror.Config) { c.Shared = nil })
	if alone.Sync(t.Context(), r) == nil || !alone.Status().Has(mirror.NoAccount) || alone.Status().Backlog != 5 {
		t.Errorf("status: %+v", alone.Status())
	}
	check(t, r.start(withOwn).Sync(t.Context(), r))
	if len(r.Memories()) != 2 || len(own.Memories()) != 2 {
		t.Errorf("%d shared memories and %d of its own", len(r.Memories()), len(own.Memories()))
	}
	r.wantWhole(must(r.start(withOwn).Restore(t.Context())))
}

func TestBrokenLocalChainIsNotStored(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 5)...)
	r.ledgers["a"][3].Entry.Reason = "rewritten"
	err := r.start().Sync(t.Context(), r)
	if err == nil || !strings.Contains(err.Error(), "entry 4") || len(r.stored(format.KindSegment)) != 0 {
		t.Error(err)
	}
}

// A stopping source cancels the sync that asks it for the heads.
type stopping struct {
	mirror.Local
	cancel context.CancelFunc
}

func (s stopping) Heads(ctx context.Context) (map[string]format.Head, error) {
	s.cancel()
	return nil, ctx.Err()
}

func TestAStoppedSyncIsNoCondition(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	m := r.start()
	ctx, cancel := context.WithCancel(t.Context())
	if err := m.Sync(ctx, stopping{r, cancel}); !errors.Is(err, context.Canceled) || len(m.Status().Conditions) > 0 {
		t.Errorf("Sync gives %v and the conditions %v", err, m.Status().Conditions)
	}
}
