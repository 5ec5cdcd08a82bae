package stage

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/metrics"
)

// A round ends when no input is waiting, or at either of these.
const (
	roundOutputs = bus.MaxBatch - MaxOutputs
	roundTime    = 100 * time.Millisecond
)

// crowdedTime is how long to avoid batches after one found no room.
const crowdedTime = 30 * time.Second

// A round is what has been decided and applied, to be published as one batch.
type round struct {
	began       time.Time
	msgs        []*nats.Msg
	facts       []events.Fact
	first, last [bus.Partitions]int // Each partition's messages, counted from 1.
}

// roundIsReady reports whether to send the round although inputs are waiting.
func (l *loop) roundIsReady() bool {
	switch n := len(l.round.msgs); {
	case n == 0:
		return false
	case n == 1 && l.inFlight.hasLanded():
		return true // A batch costs the server more than one message does.
	case time.Since(l.crowded) < crowdedTime:
		return true // An input with one output then needs no batch.
	default:
		return n >= roundOutputs || time.Since(l.round.began) >= roundTime
	}
}

// add applies an output and puts it in the round.
func (l *loop) add(partition int, out events.Fact) error {
	at, r := &l.cursor.Partitions[partition], &l.round
	at.Count++
	out.ID, out.Source = outputID(partition, at.Count), "keepword/"+l.stage.Name
	msg, err := bus.FactMsg(l.stage.Out.Subject(partition), out)
	if err != nil {
		return bus.Permanent(err)
	}
	msg.Header.Set(bus.DoneHeader, strconv.FormatUint(at.Done, 10))
	r.msgs, r.facts = append(r.msgs, msg), append(r.facts, out)
	r.last[partition] = len(r.msgs)
	if r.first[partition] == 0 {
		r.first[partition] = len(r.msgs)
	}
	l.bytes += len(msg.Data)
	l.stage.Apply(l.tx.Tx, partition, out)
	return nil
}

// A flight is a round that is being published.
type flight struct {
	round
	landed chan struct{} // Closed once the rest is set.
	end    uint64        // The sequence of its last message.
	err    error
}

func (f *flight) hasLanded() bool {
	if f == nil {
		return true
	}
	select {
	case <-f.landed:
		return true
	default:
		return false
	}
}

// send starts to publish the round, so that the next can be decided meanwhile.
// It first waits for the one before, which this one rests on and must follow.
func (l *loop) send(ctx context.Context) error {
	if err := l.land(); err != nil {
		return err
	}
	if err := l.tx.Err(); err != nil {
		return l.storeError(err) // What was decided rests on a failed read.
	}
	if len(l.round.msgs) == 0 {
		return nil
	}
	f := &flight{round: l.round, landed: make(chan struct{})}
	for partition, nth := range f.first {
		if nth > 0 {
			f.msgs[nth-1].Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(l.cursor.Partitions[partition].Written, 10))
		}
	}
	l.inFlight, l.round = f, round{began: time.Now()}
	b := l.bus
	go func() {
		defer close(f.landed)
		f.end, f.err = b.Publish(context.WithoutCancel(ctx), f.msgs...)
	}()
	return nil
}

// land waits for the round in flight, and moves the cursor past it.
func (l *loop) land() error {
	f := l.inFlight
	if f == nil {
		return nil
	}
	l.inFlight = nil
	<-f.landed
	if f.err != nil {
		if errors.Is(f.err, bus.ErrTooManyBatches) {
			l.crowded = time.Now()
		}
		return f.err
	}
	metrics.Recorded(l.stage.Name, f.facts)
	before := f.end - uint64(len(f.msgs))
	if l.cursor.Read == before {
		l.cursor.Read = f.end
	}
	for partition, nth := range f.last {
		if nth > 0 {
			l.cursor.Partitions[partition].Written = before + uint64(nth)
		}
	}
	return nil
}
