package stage

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state"
)

func TestAnInputOfManyDecisionsHoldsUpOnlyItsPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const decisions = 30
		s := &simulation{in: NewMemoryStream(), out: NewMemoryStream()}
		stage := s.stage()
		stage.Decide = func(_ context.Context, tx *state.Tx, partition int, in bus.Record) ([]events.Fact, bool, error) {
			time.Sleep(commitTime / 3)
			before, _ := applied.Get(tx, s.key(partition))
			f := events.Fact{Cause: events.Cause{Stream: events.StreamMessages, Seq: in.Seq}, Body: events.Rejection{}}
			return []events.Fact{f}, in.Seq == 1 && len(before) < decisions-1, nil
		}
		for _, partition := range []int{0, 0, 1} {
			_, _ = s.in.Store(time.Now(), &nats.Msg{Subject: stage.In.Subject(partition)})
		}

		// It is stopped with the first partition parked, and the next run finishes that.
		db := OpenStore(t)
		r := NewInMemory(stage, s.in, s.out, db)
		ctx, stop := context.WithCancel(t.Context())
		stopped := make(chan error)
		go func() { stopped <- r.Run(ctx) }()
		for moved := r.Moved(); r.Positions()[1] < 3; moved = r.Moved() {
			<-moved
		}
		if at := r.Positions()[0]; at != 0 {
			t.Errorf("the busy partition is at %d by the time that the other has caught up", at)
		}
		stop()
		if err := errors.Join(<-stopped, runUntilSynced(t.Context(), []*Runner{NewInMemory(stage, s.in, s.out, db)}, func() {})); err != nil {
			t.Fatal(err)
		}

		var causes [2][]uint64
		for _, out := range s.out.Records() {
			f, _ := out.Fact()
			partition := stage.Out.Partition(out.Subject)
			causes[partition] = append(causes[partition], f.Cause.Seq)
		}
		if !slices.Equal(causes[0], append(slices.Repeat([]uint64{1}, decisions), 2)) || !slices.Equal(causes[1], []uint64{3}) {
			t.Errorf("the outputs have the causes %v", causes)
		}
		time.Sleep(time.Minute) // Lets the stopped followers end.
	})
}
