package stage

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state"
)

// A replica that is stopped halfway through another's batch must not decide the
// next input on that half. Go picks at random among ready channels, hence the repeats.
func TestAStopInsideABatchLosesNoOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, peerDB := OpenStore(t), OpenStore(t)
		for run := range 100 {
			s := &simulation{name: strconv.Itoa(run), in: NewMemoryStream(), out: NewMemoryStream()}
			s.out.latency = func() time.Duration { return time.Second }
			stage := s.stage()
			// The first input has two outputs, and the second has one if those are applied.
			stage.Decide = func(_ context.Context, tx *state.Tx, partition int, in bus.Record) ([]events.Fact, bool, error) {
				before, _ := applied.Get(tx, s.key(partition))
				f := events.Fact{Cause: events.Cause{Stream: events.StreamMessages, Seq: in.Seq}, Body: events.Rejection{}}
				return map[int][]events.Fact{0: {f, f}, 2: {f}}[len(before)], false, nil
			}
			runAlone := func(r *Runner) error { return runUntilSynced(t.Context(), []*Runner{r}, func() {}) }

			r := NewInMemory(stage, s.in, s.out, db)
			r.roster.(*fakeRoster).share.Alone = false
			ctx, stop := context.WithCancel(t.Context())
			stopped := make(chan error)
			go func() { stopped <- r.Run(ctx) }()
			synctest.Wait()

			input, peerIn := &nats.Msg{Subject: stage.In.Subject(0)}, NewMemoryStream()
			_, _ = peerIn.Store(time.Now(), input)
			err := runAlone(NewInMemory(stage, peerIn, s.out, peerDB))
			time.Sleep(1500 * time.Millisecond) // One of the peer's two outputs has arrived.
			_, _ = s.in.Store(time.Now(), input, input)
			synctest.Wait()
			stop()

			err = errors.Join(err, <-stopped, runAlone(NewInMemory(stage, s.in, s.out, db)))
			if n := len(s.out.Records()); err != nil || n != 3 {
				t.Errorf("run %d recorded %d of 3 outputs; error: %v", run, n, err)
			}
		}
		time.Sleep(time.Minute) // Lets the stopped followers end.
	})
}
