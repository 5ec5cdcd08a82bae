package receiver

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// roomLife is how long a replica goes on without asking what the others have stored.
const roomLife = 100 * time.Millisecond

// A room is how much the stream held at one time, with what this replica has stored since.
type room struct {
	asked          time.Time
	bytes, records atomic.Uint64
}

// takeRoom counts records that are about to be stored, or fails with [ErrFull]. While
// less than half the room is taken, it asks the server only now and then.
func (r *Receiver) takeRoom(ctx context.Context, msgs []*nats.Msg) error {
	taken := r.room.Load()
	if taken == nil || time.Since(taken.asked) > roomLife || r.isCrowded(taken) {
		stream, err := r.Bus.Spans(ctx, true)
		if err != nil {
			return err
		}
		taken = &room{asked: time.Now()}
		taken.bytes.Store(stream.CachedInfo().State.Bytes)
		taken.records.Store(stream.CachedInfo().State.Msgs)
		r.room.Store(taken)
		r.crowded.Store(r.isCrowded(taken))
		if taken.bytes.Load() > r.MaxBytes || taken.records.Load() > maxRecords {
			return fmt.Errorf("%w; the limit is %d MiB", ErrFull, r.MaxBytes>>20)
		}
	}
	for _, msg := range msgs {
		taken.bytes.Add(uint64(msg.Size()))
		taken.records.Add(1)
	}
	return nil
}

func (r *Receiver) isCrowded(taken *room) bool {
	return taken.bytes.Load() > r.MaxBytes/2 || taken.records.Load() > maxRecords/2
}
