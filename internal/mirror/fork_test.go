package mirror_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/mirror/cathedral/cathedraltest"
	"github.com/keepword/keepword/internal/mirror/format"
)

func wantFork(t *testing.T, err error, index int) {
	t.Helper()
	if fork, ok := errors.AsType[*mirror.ForkError](err); !ok || fork.Index != index || fork.Agent != "a" {
		t.Errorf("want a fork at index %d: %v", index, err)
	}
}

// branch returns a machine whose ledger of "a" leaves the rig's at an index.
func (r *rig) branch(index, length int) *machine {
	other := newMachine(r.origin)
	other.ledgers["a"] = slices.Clone(r.ledgers["a"][:index])
	other.log("a", awkward(500+index, 500+length)...)
	return other
}

func TestForkIsReportedAndNotOverwritten(t *testing.T) {
	r := newRig(t, cathedraltest.Oldest)
	r.log("a", awkward(0, 80)...)
	r.flush()
	before := r.Writes()
	for _, index := range []int{0, 9, 10, 47, 79} {
		for _, length := range []int{index + 1, 80, 100} {
			m := r.start()
			wantFork(t, m.Flush(t.Context(), r.branch(index, length)), index)
			if s := m.Status(); !s.Has(mirror.Fork) || s.Backlog != length-index || r.Writes() != before {
				t.Errorf("%d writes, with status %+v", r.Writes()-before, s)
			}
		}
	}
	other := r.branch(5, 6)
	other.log("b", awkward(0, 2)...)
	wantFork(t, r.start().Flush(t.Context(), other), 5)
	if len(r.restore().Ledgers) != 2 {
		t.Error("one agent's fork held up another")
	}
}

func TestForksThatRaceAreBothKept(t *testing.T) {
	r := newRig(t, cathedraltest.Newest)
	r.log("a", awkward(0, 3)...)
	r.flush()
	r.log("a", awkward(3, 8)...)
	next := r.Writes() + 1
	r.BeforeWrite(func(w cathedraltest.Write) cathedraltest.Fault {
		if w.N == next {
			if err := r.start().Flush(t.Context(), r.branch(4, 6)); err != nil {
				t.Error(err)
			}
		}
		return cathedraltest.None
	})
	wantFork(t, r.start().Flush(t.Context(), r), 4)
	_, err := r.start().Restore(t.Context())
	wantFork(t, err, 4)
	salvaged := must(r.start().Salvage(t.Context()))
	if len(r.stored(format.KindSegment)) != 2 || len(salvaged.Ledgers[0].Records) != 4 {
		t.Errorf("%d segments; salvaged %d entries", len(r.stored(format.KindSegment)), len(salvaged.Ledgers[0].Records))
	}
}

func TestFreshMachineDestroysNothingUntilItHasRestored(t *testing.T) {
	eachVersion(t, func(t *testing.T, v cathedraltest.Version) {
		r := newRig(t, v)
		r.log("a", awkward(0, 5)...)
		r.summaries["a"], r.summaries["no ledger"] = trusted, trusted
		r.flush()
		before, fresh := r.Writes(), newMachine("second")
		newer := format.Summary{Trust: format.Trust{AsOf: epoch.Add(time.Hour), Overall: format.Weights{For: 9, Against: 9}}}
		for _, step := range []func(){
			func() {},
			func() { fresh.summaries["a"], fresh.summaries["no ledger"] = newer, format.Summary{} },
			func() { fresh.ledgers["a"], fresh.summaries["no ledger"] = r.restore().Ledgers[0].Records, newer },
		} {
			step()
			m := r.start()
			if err := m.Flush(t.Context(), fresh); !errors.Is(err, mirror.ErrBehind) || len(m.Status().Conditions) != 2 || r.Writes() != before {
				t.Fatalf("%d writes: %v", r.Writes()-before, err)
			}
		}
		for _, b := range r.restore().Balances {
			newer.RestoredAsOf = b.Trust.AsOf
			fresh.summaries[b.Agent] = newer
		}
		fresh.log("a", awkward(5, 7)...)
		check(t, r.start().Flush(t.Context(), fresh))
		restored := r.restore()
		if len(restored.Ledgers[0].Records) != 7 || restored.Balances[1].Trust.Overall.For != 9 || len(r.stored(format.KindSummary)) != 2 {
			t.Errorf("after restoring: %+v", restored.Balances)
		}
	})
}
