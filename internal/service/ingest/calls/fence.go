package calls

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/internal/bus"
)

const (
	// The bus counts as busy once a call has been overtaken fenceTries times, or
	// has waited draftTime for the tracker to read the record that overtook it.
	fenceTries = 3
	draftTime  = 20 * time.Millisecond
	// busyTime is how long no fence is then tried. Calls share their question and their sync instead.
	busyTime = time.Second
)

// A publisher stores one or two of a call's messages in order, and returns the sequence of the last.
type publisher func(context.Context, ...*nats.Msg) (last uint64, _ error)

// A fence lets a call write without asking where MESSAGES ends. The call reads the draft as it is,
// and the server stores its message only if the draft had every record before that one.
type fence struct {
	bus    *bus.Bus
	draft  source
	busyAt atomic.Pointer[time.Time]
}

// try runs a call, and again if another record overtakes it. It reports whether the call wrote, or may
// have. If not, its result rests on a draft that may be behind, and must be dropped. On a busy bus it runs nothing.
func (f *fence) try(ctx context.Context, call func(publisher)) (wrote bool) {
	if at := f.busyAt.Load(); at != nil && time.Since(*at) < busyTime {
		return false
	}
	for range fenceTries {
		positions := f.draft.positions()
		w := &fencedWriter{bus: f.bus, after: slices.Min(positions[:])}
		call(w.publish)
		if !w.overtaken {
			return w.wrote
		}
		if !f.draftPasses(ctx, w.after) {
			break
		}
	}
	f.busyAt.Store(new(time.Now()))
	return false
}

func (f *fence) draftPasses(ctx context.Context, seq uint64) bool {
	ctx, cancel := context.WithTimeout(ctx, draftTime)
	defer cancel()
	return f.draft.await(ctx, seq+1) == nil
}

// A fencedWriter stores one call's messages, of which the first must directly follow a sequence.
type fencedWriter struct {
	bus              *bus.Bus
	after            uint64
	wrote, overtaken bool
}

func (w *fencedWriter) publish(ctx context.Context, msgs ...*nats.Msg) (last uint64, err error) {
	if !w.wrote {
		last, err = w.bus.PublishAfter(ctx, w.after, msgs[0])
		w.overtaken = errors.Is(err, bus.ErrConflict)
		// A stream with no leader stores nothing, and a call that catches up waits for the election.
		w.wrote = !w.overtaken && !errors.Is(err, jetstream.ErrNoStreamResponse)
		msgs = msgs[1:]
	}
	if err != nil || len(msgs) == 0 {
		return last, err
	}
	return w.bus.PublishShared(ctx, msgs...)
}
