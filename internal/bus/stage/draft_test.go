package stage

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus/group"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// A drafting is a stage with a draft, whose publishes wait to be told how they end.
type drafting struct {
	*Runner
	s        *simulation
	outcomes chan error
	sizes    []int // Of the publishes that were stored.
}

func startDrafting(t *testing.T) *drafting {
	s := newSimulation(1, lost, 0)
	s.in, s.out = NewMemoryStream(), NewMemoryStream()
	s.instant = true
	d := &drafting{s: s, outcomes: make(chan error)}
	stage := s.stage()
	stage.Drafted = func(*state.Tx) {}
	d.Runner = NewInMemory(stage, s.in, s.out, OpenStore(t))
	d.publish = func(_ context.Context, msgs ...*nats.Msg) (uint64, error) {
		if err := <-d.outcomes; err != nil {
			return 0, err
		}
		d.sizes = append(d.sizes, len(msgs))
		return s.out.Store(time.Now(), msgs...)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- d.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
		time.Sleep(time.Minute) // Lets the stopped followers end.
	})
	return d
}

// feed stores an input with that many outputs, and returns how many outputs the draft then has.
func (d *drafting) feed(t *testing.T, outputs byte) (drafted int) {
	t.Helper()
	seq, _ := d.s.in.Store(time.Now(), &nats.Msg{Subject: d.stage.In.Subject(0), Data: []byte{outputs}})
	if err := d.AwaitDraft(t.Context(), seq); err != nil {
		t.Fatal(err)
	}
	return d.peek(t)
}

func (d *drafting) peek(t *testing.T) (drafted int) {
	t.Helper()
	if err := d.Peek(t.Context(), func(tx *state.Tx) { drafted = len(d.s.contents(tx).Applied[0]) }); err != nil {
		t.Fatal(err)
	}
	return drafted
}

func TestADraftIsAheadOfTheRecordAndNeverGoesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := startDrafting(t)
		for n := 1; n <= 3; n++ {
			if got := d.feed(t, 1); got != n || d.Positions()[0] != 0 {
				t.Errorf("with nothing recorded, the draft has %d of %d outputs, and %d inputs are committed", got, n, d.Positions()[0])
			}
		}
		d.outcomes <- errInjected
		close(d.outcomes)
		for d.Positions()[0] < 3 {
			if got := d.peek(t); got != 3 {
				t.Fatalf("after a publish failed, the draft has %d outputs", got)
			}
			time.Sleep(quietTime)
		}
	})
}

func TestACommitHasNothingThatWasDecidedBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := startDrafting(t)
		defer close(d.outcomes)
		go d.Await(t.Context(), 2) //nolint:errcheck // Only its waiting matters.
		synctest.Wait()
		d.feed(t, 1)
		d.feed(t, 1) // While the first is being published.
		for recorded := range 3 {
			synctest.Wait()
			stored, err := store.View(d.db, d.s.contents)
			if err != nil || len(stored.Applied[0]) != recorded || stored.Cursors[0].Written != uint64(recorded) || d.Positions()[0] != uint64(recorded) {
				t.Errorf("with %d outputs recorded, the position is %d and the store has %+v, %v", recorded, d.Positions()[0], stored, err)
			}
			if recorded < 2 {
				d.outcomes <- nil
			}
		}
	})
}

func TestACommitWaitsOnlyWhileNobodyDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := startDrafting(t)
		close(d.outcomes)
		expect := func(when string, recorded int, committed uint64) {
			t.Helper()
			synctest.Wait()
			if got := len(d.s.out.Records()); got != recorded || d.Positions()[0] != committed {
				t.Errorf("%s, %d outputs are recorded and %d inputs committed", when, got, d.Positions()[0])
			}
		}
		d.feed(t, 1)
		d.feed(t, 1)
		expect("at first", 2, 0)
		began := time.Now()
		if err := d.Await(t.Context(), 2); err != nil || time.Since(began) > 0 {
			t.Errorf("a caller waited for %s: %v", time.Since(began), err)
		}
		d.feed(t, 1)
		time.Sleep(quietTime)
		expect("after a pause", 3, 3)
		const step = quietTime / 2
		for range gatherTime / step {
			d.feed(t, 1)
			time.Sleep(step)
		}
		d.feed(t, 1)
		all := 4 + int(gatherTime/step)
		expect("with no pause", all, uint64(all))
	})
}

func TestACrowdIsGatheredForLongerIfNobodyWaits(t *testing.T) {
	for _, awaited := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			d := startDrafting(t)
			close(d.outcomes)
			const inputs = 1000
			want := int(unawaitedTime / time.Millisecond)
			if awaited {
				want = int(gatherTime / time.Millisecond)
				go d.Await(t.Context(), inputs) //nolint:errcheck // Only its waiting matters.
			}
			d.feed(t, MaxOutputs)
			for range inputs {
				time.Sleep(time.Millisecond)
				d.feed(t, 1)
			}
			if _, err := d.Sync(t.Context()); err != nil || d.sizes[2] < want || d.sizes[2] > want+1 {
				t.Errorf("awaited: %t. The publishes had the sizes %v, and the error is %v", awaited, d.sizes, err)
			}
		})
	}
}

func TestACrowdLastsWhileItFillsRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c crowd
		for i, round := range []struct {
			after   time.Duration
			outputs int
			want    bool
		}{
			{0, crowdSign, false}, {0, crowdSize, false}, {0, 10 * crowdPace, true}, {0, 1, true}, {0, crowdSize, true},
			{0, crowdSign, true}, {0, crowdSign, false}, {0, crowdSign, false}, {2 * calmTime, 1, false}, {0, crowdSign, true},
			{0, crowdSign, false}, {10 * calmTime, crowdSize, false},
		} {
			time.Sleep(round.after)
			c.note(round.outputs)
			if c.present != round.want {
				t.Errorf("after round %d there is a crowd: %t", i, c.present)
			}
		}
	})
}

func TestARoundIsABatchOnlyIfItMustBeOrIsLarge(t *testing.T) {
	for name, c := range map[string]struct {
		gathered []byte // While one output is being published.
		want     []int
	}{
		"small":           {[]byte{1, 1}, []int{1, 1, 1}},
		"of one decision": {[]byte{1, 2}, []int{1, 3}},
		"large":           {slices.Repeat([]byte{1}, group.LeastBatch), []int{1, group.LeastBatch}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := startDrafting(t)
				for _, outputs := range append([]byte{1}, c.gathered...) {
					d.feed(t, outputs)
				}
				close(d.outcomes)
				if _, err := d.Sync(t.Context()); err != nil || !slices.Equal(d.sizes, c.want) {
					t.Errorf("the publishes had the sizes %v, and the error is %v", d.sizes, err)
				}
			})
		})
	}
}
