package calls

import (
	"context"
	"errors"
	"testing"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/embedded"
	"github.com/keepword/keepword/internal/service/query"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// openBus returns a bus on a server of its own, until the test ends.
func openBus(t *testing.T) *bus.Bus {
	t.Helper()
	conn, stop, err := embedded.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return must(bus.Open(t.Context(), conn, bus.Options{}))
}

func TestTimersInPartition0HoldUpOffersOnlyForTheOperatorsChanges(t *testing.T) {
	b := openBus(t)
	s := &server{services: query.NewClient(b), feed: new(Feed)}
	s.feed.firing.Store(1)

	errWaits := errors.New("it waits for partition 0")
	for _, c := range []struct {
		name []string
		body events.Body
		want error
	}{
		{nil, events.Tick{}, nil},
		{nil, events.Amendment{Void: []uint64{1}}, nil},
		{nil, events.Amendment{Suspend: "welder"}, errWaits},
		{[]string{"outage"}, events.Outage{}, nil},
		{[]string{"grant", "welder"}, events.Grant{Name: "welder"}, errWaits},
	} {
		seq := must(b.Publish(t.Context(), must(bus.Control(b.ControlSubject("0", c.name...), c.body))))
		waits := 0
		firing := source{
			await: func(ctx context.Context, _ uint64) error {
				if waits++; waits > 1 {
					return errWaits
				}
				<-ctx.Done()
				return ctx.Err()
			},
			positions: func() (all [bus.Partitions]uint64) {
				for partition := range all {
					all[partition] = seq
				}
				all[0]--
				return all
			},
		}
		if _, err := s.catchUpWithOperator(t.Context(), firing); !errors.Is(err, c.want) {
			t.Errorf("with %+v undecided, the error is %v", c.body, err)
		}
	}
}
