package stage

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state"
)

func TestAStageThatMakesNoProgressSaysWhy(t *testing.T) {
	for name, c := range map[string]struct {
		block func(ctx context.Context, mended <-chan struct{}) error
		cause string
	}{
		"it fails": {cause: "the judge is away", block: func(_ context.Context, mended <-chan struct{}) error {
			select {
			case <-mended:
				return nil
			default:
				return errors.New("the judge is away")
			}
		}},
		"it hangs": {cause: "not got past record 1", block: func(_ context.Context, mended <-chan struct{}) error {
			<-mended
			return nil
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, mended := &simulation{in: NewMemoryStream(), out: NewMemoryStream()}, make(chan struct{})
				stage := s.stage()
				stage.Decide = func(ctx context.Context, _ *state.Tx, _ int, _ bus.Record) ([]events.Fact, bool, error) {
					return nil, false, c.block(ctx, mended)
				}
				r := NewInMemory(stage, s.in, s.out, OpenStore(t))
				heldUpAfter := func(d time.Duration) string {
					time.Sleep(d)
					lag, _ := r.Lag(t.Context())
					return lag.HeldUp
				}
				err := runUntilSynced(t.Context(), []*Runner{r}, func() {
					if cause := heldUpAfter(patience + 2*time.Second); cause != "" {
						t.Errorf("with no work it is held up: %s", cause)
					}
					_, _ = s.in.Store(time.Now(), &nats.Msg{Subject: stage.In.Subject(0)})
					if cause := heldUpAfter(patience - 2*time.Second); cause != "" {
						t.Errorf("it is held up too soon: %s", cause)
					}
					// One who is waiting already is told too.
					if _, err := r.Sync(t.Context()); !bus.HasStatus(err, http.StatusServiceUnavailable) || !strings.Contains(err.Error(), c.cause) {
						t.Errorf("waiting for it gave %v, want %q", err, c.cause)
					}
					close(mended)
					if cause := heldUpAfter(5 * time.Second); cause != "" {
						t.Errorf("once mended it is still held up: %s", cause)
					}
				})
				if err != nil {
					t.Fatal(err)
				}
			})
		})
	}
}

func TestARebuildingReplicaIsOfUseOnlyWhenAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &simulation{in: NewMemoryStream(), out: NewMemoryStream()}
		r := NewInMemory(s.stage(), s.in, s.out, OpenStore(t))
		isUseful := func() bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			r.AwaitUseful(ctx)
			return ctx.Err() == nil
		}
		alone := isUseful()
		r.roster.(*fakeRoster).share.Alone = false
		beside := isUseful()
		r.setPosition(new(cursor))
		if loaded := isUseful(); !alone || beside || !loaded {
			t.Errorf("alone: %t, beside a replica that is ready: %t, once loaded: %t", alone, beside, loaded)
		}
	})
}
