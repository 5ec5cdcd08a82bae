package mirror_test

import (
	"context"
	"net/http"
	"sync"
	"testing"

	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/mirror/format"
)

// The steps of a story that has every sort of write: single and bulk, a tail
// replaced, an entry in parts, and summaries.
var story = []func(*rig){
	func(r *rig) { r.log("a", awkward(0, 4)...) },
	func(r *rig) { r.log("a", awkward(4, 45)...); r.log("b", awkward(0, 2)...) },
	func(r *rig) { r.log("a", awkward(45, 47)...); r.summaries["b"] = trusted },
}

// sweep is eachVersion, but keeps to one version under the race detector.
func sweep(t *testing.T, test func(*testing.T, cathedraltest.Version)) {
	t.Parallel()
	if shrink > 1 {
		test(t, cathedraltest.Oldest)
	} else {
		eachVersion(t, test)
	}
}

// untroubled returns how many writes the story takes and how many memories it leaves.
func untroubled(t *testing.T, v cathedraltest.Version) (writes, memories int) {
	r := newRig(t, v)
	for _, step := range story {
		step(r)
		r.flush()
	}
	return r.Writes(), len(r.Memories())
}

func (r *rig) wantTidy(memories int) {
	r.t.Helper()
	restored := r.restore()
	r.wantWhole(restored)
	if len(r.Memories()) != memories || len(restored.Balances) != 1 {
		r.t.Fatalf("%d memories, want %d; %d balances", len(r.Memories()), memories, len(restored.Balances))
	}
}

func TestEachWriteToTheMirrorFails(t *testing.T) {
	sweep(t, func(t *testing.T, v cathedraltest.Version) {
		writes, memories := untroubled(t, v)
		for n := 1; n <= writes; n++ {
			for _, fault := range []cathedraltest.Fault{cathedraltest.Lost, cathedraltest.Landed} {
				r := newRig(t, v)
				r.FailWrite(n, fault)
				m := r.start()
				for _, step := range story {
					step(r)
					check(t, m.Flush(t.Context(), r))
				}
				r.wantTidy(memories)
			}
		}
	})
}

func TestKilledAtEachWrite(t *testing.T) {
	sweep(t, func(t *testing.T, v cathedraltest.Version) {
		writes, memories := untroubled(t, v)
		for n := 1; n <= writes; n++ {
			r := newRig(t, v)
			r.FailWrite(n, cathedraltest.Landed)
			noRetry := func(c *mirror.Config) { c.Shared = r.Client(cathedral.WithRetries(1, 0)) }
			deaths := 0
			for _, step := range story {
				safe := len(r.ledgers["a"])
				step(r)
				if r.start(noRetry).Flush(t.Context(), r) == nil {
					continue
				}
				deaths++
				left := r.restore()
				r.wantPrefixes(left)
				if safe > 0 && len(left.Ledgers[0].Records) < safe {
					t.Fatalf("dying at write %d lost entries", n)
				}
				r.flush()
			}
			r.wantTidy(memories)
			if deaths != 1 {
				t.Fatalf("died %d times at write %d", deaths, n)
			}
		}
	})
}

// A second persister does all its work, one entry further on, between any two
// writes of the first.
func TestOvertakenAtEachWrite(t *testing.T) {
	sweep(t, func(t *testing.T, v cathedraltest.Version) {
		writes, _ := untroubled(t, v)
		for n := 1; n <= writes; n++ {
			r := newRig(t, v)
			r.BeforeWrite(func(w cathedraltest.Write) cathedraltest.Fault {
				if w.N == n {
					r.log("a", awkward(100, 101)...)
					if err := r.start().Flush(t.Context(), r); err != nil {
						t.Errorf("second persister at write %d: %v", n, err)
					}
				}
				return cathedraltest.None
			})
			m := r.start()
			for _, step := range story {
				step(r)
				check(t, m.Flush(t.Context(), r))
				r.wantWhole(r.restore())
			}
		}
	})
}

func TestTwoPersistersAndARestoreAtOnce(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, v cathedraltest.Version) {
		r := newRig(t, v)
		r.log("a", awkward(0, 1)...)
		r.flush()
		var writers sync.WaitGroup
		for w := range 2 {
			m := r.start(func(c *mirror.Config) { c.Now, c.SummaryEvery = nil, 1 })
			writers.Go(func() {
				for i := range 30 {
					r.log("a", awkward(1000*w+2*i, 1000*w+2*i+2)...)
					if err := m.Sync(t.Context(), r); err != nil {
						t.Error(err)
					}
				}
			})
		}
		for range 15 {
			restored, err := r.start().Restore(t.Context())
			r.wantPrefixes(restored)
			if err != nil {
				t.Error(err)
			}
		}
		writers.Wait()
		r.wantWhole(r.restore())
		r.flush()
		if len(r.stored(format.KindSummary)) != 1 {
			t.Error("more than one summary is left")
		}
	})
}

func TestCancelledMidway(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 200)...)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.AfterWrite(func(w cathedraltest.Write) {
		if w.Path == "/memories/bulk" {
			cancel()
		}
	})
	m := r.start()
	if m.Sync(ctx, r) == nil || m.Status().Backlog == 0 {
		t.Fatalf("not stopped: %+v", m.Status())
	}
	r.wantPrefixes(r.restore())
	check(t, m.Sync(t.Context(), r))
	r.wantWhole(r.restore())
}

func TestWriteThatReadsBackWrongReplacesNothing(t *testing.T) {
	for name, spoil := range map[string]func(*rig, cathedral.Memory){
		"altered": func(r *rig, m cathedral.Memory) { r.Edit(m.ID, m.Content[:len(m.Content)-8]) },
		"dropped": func(r *rig, m cathedral.Memory) { r.Remove(m.ID) },
	} {
		r := newRig(t, cathedraltest.Newest)
		r.log("a", awkward(0, 3)...)
		r.flush()
		r.log("a", awkward(3, 4)...)
		r.AfterWrite(func(w cathedraltest.Write) {
			all := r.Memories()
			if w.Method == http.MethodPost {
				spoil(r, all[len(all)-1])
			}
		})
		if r.start().Sync(t.Context(), r) == nil || len(r.restore().Ledgers[0].Records) != 3 {
			t.Errorf("%s: went unnoticed", name)
		}
	}
}
