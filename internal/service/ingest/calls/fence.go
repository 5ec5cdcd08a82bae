package calls

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus"
)

// busyTime is how long no fence is tried after one that failed. Calls then share their question and their sync.
const busyTime = time.Second

// A publisher stores one or two of a call's messages in order, and returns the sequence of the last.
type publisher func(context.Context, ...*nats.Msg) (last uint64, _ error)

// A fence spares a call that writes the question of where MESSAGES ends. The call reads the draft as
// it is, and the server stores its message only if the draft had every record before that one.
type fence struct {
	bus       *bus.Bus
	positions func() [bus.Partitions]uint64
	failed    atomic.Pointer[time.Time]
}

// try runs a call that has not caught up, unless others are writing, and reports whether its result
// stands. If not it has stored nothing, and is to be made again after catching up.
func (f *fence) try(call func(publisher)) (stands bool) {
	positions := f.positions()
	end := slices.Min(positions[:])
	if failed := f.failed.Load(); end == 0 || f.bus.IsStoring() || failed != nil && time.Since(*failed) < busyTime {
		return false
	}
	call(func(ctx context.Context, msgs ...*nats.Msg) (uint64, error) {
		if stands {
			return f.bus.PublishShared(ctx, msgs...)
		}
		last, err := f.bus.PublishAfter(ctx, end, msgs...)
		stands = !errors.Is(err, bus.ErrConflict)
		if !stands {
			f.failed.Store(new(time.Now()))
		}
		return last, err
	})
	return stands
}
