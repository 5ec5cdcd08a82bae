package stage

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the simulation's first seed")
	seedCount = flag.Uint64("seeds", 6, "how many seeds the simulation tries")
)

// TestEachWriteFails runs two replicas over the same inputs again and again, and
// fails one more write of theirs each time: the first, the second, and so on. The
// seed fixes the inputs, the shares and the delays. Time is simulated, but Go
// still orders goroutines that are ready at once, so replay a seed with -count.
func TestEachWriteFails(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stores := [3]*store.DB{OpenStore(t), OpenStore(t), OpenStore(t)}
				for _, kind := range []faultKind{lost, landed, late} {
					for nth, reached := int64(1), true; reached; nth++ {
						s := newSimulation(seed, kind, nth)
						if err := s.run(t.Context(), stores); err != nil {
							t.Fatalf("with -seed %d, and write %d %s: %v", seed, nth, kind, err)
						}
						reached = s.writes.Load() >= nth
					}
				}
				time.Sleep(time.Minute) // Lets the stopped followers end.
			})
		})
	}
}

// A faultKind says what became of a write that reported an error.
type faultKind string

const (
	lost   faultKind = "lost"
	landed faultKind = "landed"
	late   faultKind = "landed late" // A publish lands after its error. A commit cannot, and is lost.
)

var errInjected = errors.New("injected fault")

const partitionsUsed = 3

// An input lists how many outputs each call of Decide gives. All but the last return again.
type input struct {
	partition int
	outputs   []byte
}

var inputShapes = [][]byte{{0}, {1}, {3}, {1, 0}, {2, 1, 2}}

// A simulation is one run. Runs share stores, so each keeps its rows under its name.
type simulation struct {
	name    string
	inputs  []input
	in, out *MemoryStream
	rosters [2]*fakeRoster

	instant bool // Nothing takes any time.

	kind   faultKind
	nth    int64
	writes atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
}

func newSimulation(seed uint64, kind faultKind, nth int64) *simulation {
	s := &simulation{
		name: fmt.Sprint(kind, nth), kind: kind, nth: nth, random: rand.New(rand.NewPCG(seed, 0)),
		in: NewMemoryStream(), out: NewMemoryStream(), rosters: [2]*fakeRoster{newFakeRoster(), newFakeRoster()},
	}
	s.in.latency, s.out.latency = s.delay, s.delay
	s.rosters[0].peer, s.rosters[1].peer = s.rosters[1], s.rosters[0]
	for _, n := range s.random.Perm(3 * len(inputShapes)) {
		s.inputs = append(s.inputs, input{s.intN(partitionsUsed), inputShapes[n%len(inputShapes)]})
	}
	return s
}

func (s *simulation) intN(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

// delay is usually short, and sometimes long enough to end a round or force a commit.
func (s *simulation) delay() time.Duration {
	if s.instant {
		return 0
	}
	if s.intN(20) == 0 {
		return time.Duration(s.intN(int(2 * commitTime)))
	}
	return time.Duration(s.intN(int(3 * time.Millisecond)))
}

// applied holds the outputs that each partition has applied, in order.
var applied = state.Named[[]output]("applied")

type output struct {
	Input uint64
	Text  string
}

func (s *simulation) key(partition int) string { return state.Key(s.name, strconv.Itoa(partition)) }

// outputText includes the count of earlier outputs, so a decision on stale state shows.
func outputText(seq uint64, earlier int) string {
	return fmt.Sprintf("input %d after %d", seq, earlier)
}

func (s *simulation) stage() Stage {
	b := &bus.Bus{Prefix: "test", Messages: new(bus.Stream), Commitments: new(bus.Stream)}
	return Stage{
		Name: s.name, In: b.InputLane(events.StreamMessages), Out: b.OutputLane("COMMITMENTS"),
		Decide: s.decide,
		Apply: func(tx *state.Tx, partition int, f events.Fact) {
			applied.Update(tx, s.key(partition), func(before []output) []output { return append(slices.Clip(before), outputOf(f)) })
		},
	}
}

func outputOf(f events.Fact) output { return output{f.Cause.Seq, f.Body.(events.Rejection).Reason} }

func (s *simulation) decide(_ context.Context, tx *state.Tx, partition int, in bus.Record) (out []events.Fact, again bool, _ error) {
	time.Sleep(s.delay())
	before, _ := applied.Get(tx, s.key(partition))
	// Only the state tells which call this is, as it does for timers.
	calls := in.Data
	made := len(slices.DeleteFunc(slices.Clone(before), func(o output) bool { return o.Input != in.Seq }))
	for ; made > 0 && len(calls) > 1; calls = calls[1:] {
		made -= int(calls[0])
	}
	for i := range int(calls[0]) {
		out = append(out, events.Fact{
			Cause: events.Cause{Stream: events.StreamMessages, Seq: in.Seq},
			Body:  events.Rejection{Reason: outputText(in.Seq, len(before)+i)},
		})
	}
	return out, len(calls) > 1, nil
}

// write makes a write, unless it is the one that is to fail.
func (s *simulation) write(do func() error, mayBeLate bool) error {
	time.Sleep(s.delay())
	if s.writes.Add(1) != s.nth {
		defer time.Sleep(s.delay())
		return do()
	}
	switch {
	case s.kind == landed:
		_ = do()
	case s.kind == late && mayBeLate:
		time.AfterFunc(10*s.delay(), func() { _ = do() })
	}
	return errInjected
}

// replica returns a runner whose writes may fail.
func (s *simulation) replica(db *store.DB, roster *fakeRoster) *Runner {
	r := NewInMemory(s.stage(), s.in, s.out, db)
	r.roster, r.heard = roster, roster.heard
	if s.intN(2) == 0 {
		r.stage.Drafted = func(*state.Tx) {}
	}
	r.publish = func(_ context.Context, msgs ...*nats.Msg) (uint64, error) {
		var last atomic.Uint64
		err := s.write(func() error {
			seq, err := s.out.Store(time.Now(), msgs...)
			last.Store(seq)
			return err
		}, true)
		if err != nil {
			return 0, err
		}
		return last.Load(), nil
	}
	r.commitTx = func(tx *store.Tx) error { return s.write(tx.Commit, false) }
	return r
}

// reshare makes each replica own everything, knowing of the other or not, or only its half.
func (s *simulation) reshare() {
	mode := s.intN(3)
	for i, r := range s.rosters {
		share := bus.Share{Alone: mode == 0}
		for partition := range share.Owns {
			share.Owns[partition] = mode < 2 || partition%2 == i
		}
		r.update(func() { r.share = share })
	}
}

func (s *simulation) run(ctx context.Context, stores [3]*store.DB) error {
	replicas := []*Runner{s.replica(stores[0], s.rosters[0]), s.replica(stores[1], s.rosters[1])}
	err := runUntilSynced(ctx, replicas, func() {
		for i, in := range s.inputs {
			// The replicas race for the first inputs in every run.
			if i > 0 && i%5 == 0 {
				s.reshare()
			}
			_, _ = s.in.Store(time.Now(), &nats.Msg{Subject: s.stage().In.Subject(in.partition), Data: in.outputs})
			time.Sleep(3 * s.delay())
		}
	})
	if err != nil {
		return err
	}
	time.Sleep(20 * commitTime) // A late publish has landed, or been refused, by now.
	rebuild := NewInMemory(s.stage(), s.in, s.out, stores[2])
	rebuild.stage.Decide = func(context.Context, *state.Tx, int, bus.Record) ([]events.Fact, bool, error) {
		return nil, false, nil // So its state can come only from the recorded outputs.
	}
	if err := runUntilSynced(ctx, []*Runner{rebuild}, func() {}); err != nil {
		return fmt.Errorf("rebuild: %w", err)
	}
	return s.check(stores)
}

// runUntilSynced runs runners during feed, and until they have decided every input.
// One that an injected fault stops is started again, as a supervisor would do.
func runUntilSynced(ctx context.Context, runners []*Runner, feed func()) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	errs := make([]error, 2*len(runners))
	var running sync.WaitGroup
	for i, r := range runners {
		running.Go(func() {
			errs[i] = r.Run(ctx)
			if errors.Is(errs[i], errInjected) && ctx.Err() == nil {
				errs[i] = r.Run(ctx)
			}
			if errors.Is(errs[i], errInjected) {
				errs[i] = nil // It failed while stopping.
			}
		})
	}
	feed()
	for i, r := range runners {
		_, errs[len(runners)+i] = r.Sync(ctx)
	}
	cancel()
	running.Wait()
	return errors.Join(errs...)
}

// A contents is what a store holds of one run, or should hold.
type contents struct {
	Applied [partitionsUsed][]output
	Cursors [partitionsUsed]Progress
}

// check compares the output stream and each store with what the inputs call for.
func (s *simulation) check(stores [3]*store.DB) error {
	var want contents
	for i, in := range s.inputs {
		seq, outputs := uint64(i+1), &want.Applied[in.partition]
		for _, n := range in.outputs {
			for range n {
				*outputs = append(*outputs, output{seq, outputText(seq, len(*outputs))})
			}
		}
	}
	var recorded [partitionsUsed][]output
	for _, r := range s.out.Records() {
		fact, err := r.Fact()
		if err != nil {
			return err
		}
		partition := s.stage().Out.Partition(r.Subject)
		recorded[partition] = append(recorded[partition], outputOf(fact))
		count := uint64(len(recorded[partition]))
		if fact.ID != outputID(partition, count) {
			return fmt.Errorf("output %d of partition %d has the id %s", count, partition, fact.ID)
		}
		want.Cursors[partition].Written, want.Cursors[partition].Count = r.Seq, count
	}
	if !reflect.DeepEqual(recorded, want.Applied) {
		return fmt.Errorf("the stream has\n%v, want\n%v", recorded, want.Applied)
	}
	for partition := range want.Cursors {
		want.Cursors[partition].Done = uint64(len(s.inputs))
	}
	for i, name := range []string{"the first replica", "the second replica", "the rebuild"} {
		got, err := store.View(stores[i], s.contents)
		if err != nil || !reflect.DeepEqual(got, want) {
			return errors.Join(err, fmt.Errorf("%s has\n%+v, want\n%+v", name, got, want))
		}
	}
	return nil
}

func (s *simulation) contents(tx *state.Tx) (c contents) {
	at, _ := cursors.Get(tx, s.name)
	for partition := range partitionsUsed {
		c.Applied[partition], _ = applied.Get(tx, s.key(partition))
		c.Cursors[partition] = at.Partitions[partition]
	}
	return c
}
