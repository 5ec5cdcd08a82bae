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
	"github.com/keepword/keepword/internal/bus/group"
	"github.com/keepword/keepword/internal/bus/metrics"
)

// A round ends when no input is waiting, when a commit is due, or after roundTime. A crowd has its own times.
const roundTime = 100 * time.Millisecond

// avoidBatchesFor is how long to avoid batches after [bus.ErrTooManyBatches].
const avoidBatchesFor = 30 * time.Second

// A round is what has been decided and applied, to be published together.
type round struct {
	began      time.Time // When its first decision began.
	msgs       []*nats.Msg
	facts      []events.Fact
	partitions []int // Of each message.
	atomic     bool  // Some decision has several outputs, so only a batch will do.
}

// roundIsReady reports whether to publish the round although inputs are waiting.
func (l *loop) roundIsReady() bool {
	switch {
	case len(l.round.msgs) == 0:
		return false
	case l.round.began.Before(l.batchRefusedAt.Add(avoidBatchesFor)):
		return true // An input with one output then needs no batch.
	default:
		return !l.crowd.present && time.Since(l.round.began) >= roundTime
	}
}

// addOutput applies an output and puts it in the round.
func (l *loop) addOutput(partition int, out events.Fact) error {
	at, r := &l.cursor.Partitions[partition], &l.round
	at.Count++
	out.ID, out.Source = outputID(partition, at.Count), "keepword/"+l.stage.Name
	msg, err := bus.FactMsg(l.stage.Out.Subject(partition), out)
	if err != nil {
		return bus.Permanent(err)
	}
	msg.Header.Set(bus.DoneHeader, strconv.FormatUint(at.Done, 10))
	r.msgs, r.facts, r.partitions = append(r.msgs, msg), append(r.facts, out), append(r.partitions, partition)
	l.uncommittedBytes += len(msg.Data)
	l.stage.Apply(l.tx.Tx, partition, out)
	return nil
}

// A publication is a round that is being published.
type publication struct {
	round
	commit *laterCommit  // Nil unless one follows it.
	done   chan struct{} // Closed once the rest is set.
	cursor cursor        // Its Written and Read move past what is stored.
	err    error
}

// send stores the round as one batch or, where that costs the server less, a message at a time.
func (p *publication) send(ctx context.Context, publish func(context.Context, ...*nats.Msg) (uint64, error)) error {
	size := len(p.msgs)
	if !p.atomic && size < group.LeastBatch {
		size = 1
	}
	for from := 0; from < len(p.msgs); from += size {
		msgs, partitions := p.msgs[from:from+size], p.partitions[from:from+size]
		var fenced [bus.Partitions]bool
		for i, partition := range partitions {
			if !fenced[partition] {
				msgs[i].Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(p.cursor.Partitions[partition].Written, 10))
			}
			fenced[partition] = true
		}
		last, err := publish(ctx, msgs...)
		if err != nil {
			return err
		}
		before := last - uint64(size)
		if p.cursor.Read == before {
			p.cursor.Read = last
		}
		for i, partition := range partitions {
			p.cursor.Partitions[partition].Written = before + uint64(i+1)
		}
	}
	return nil
}

// ended returns a channel that is closed once p has, or at once if there is none.
func (p *publication) ended() <-chan struct{} {
	if p == nil {
		none := make(chan struct{})
		close(none)
		return none
	}
	return p.done
}

// startPublish starts to publish the round, so that the next can be decided meanwhile.
// It first waits for the one before, which this one rests on and must follow.
func (l *loop) startPublish(ctx context.Context) error {
	if err := l.awaitPublish(); err != nil {
		return err
	}
	if err := l.tx.Err(); err != nil {
		return l.storeError(err) // What was decided rests on a failed read.
	}
	if len(l.round.msgs) > 0 {
		l.publishRound(ctx, nil)
	}
	return nil
}

// publishRound publishes the round, and then makes a commit if there is one, in another goroutine.
func (l *loop) publishRound(ctx context.Context, commit *laterCommit) {
	if l.stage.Drafted != nil && len(l.round.msgs) > 0 {
		l.crowd.note(len(l.round.msgs))
	}
	p := &publication{round: l.round, commit: commit, cursor: l.cursor, done: make(chan struct{})}
	l.publishing, l.round = p, round{}
	go func() {
		defer close(p.done)
		p.err = l.record(context.WithoutCancel(ctx), p)
	}()
}

func (r *Runner) record(ctx context.Context, p *publication) error {
	if p.commit != nil {
		defer p.commit.tx.Close()
	}
	if err := p.send(ctx, r.publish); err != nil {
		return err
	}
	if len(p.facts) > 0 {
		r.steps.Add(1)
		metrics.Recorded(r.stage.Name, p.facts)
	}
	if p.commit == nil {
		return nil
	}
	if err := r.write(p.commit.tx, p.cursor); err != nil {
		return err
	}
	p.commit.committed(&p.cursor)
	return nil
}

// awaitPublish waits for the round being published and any commit behind it, and moves the cursor past it.
func (l *loop) awaitPublish() error {
	p := l.publishing
	if p == nil {
		return nil
	}
	l.publishing = nil
	l.whileLending(func() { <-p.done })
	if p.err != nil {
		if errors.Is(p.err, bus.ErrTooManyBatches) {
			l.batchRefusedAt = time.Now()
		}
		return p.err
	}
	if p.commit != nil {
		l.tx.Refresh()
	}
	l.cursor.Read = p.cursor.Read
	for partition, at := range p.cursor.Partitions {
		l.cursor.Partitions[partition].Written = at.Written
	}
	return nil
}
