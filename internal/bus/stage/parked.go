package stage

import (
	"context"

	"github.com/keepword/keepword/internal/bus"
)

// One input can take any number of decisions, as when many timers are due before it.
// If they do not fit one commit, its partition is parked: it goes on a commit at a
// time, in turn with the inputs of the others.

// No more inputs are read while either of these is reached.
const (
	maxParked      = 10_000
	maxParkedBytes = 32 << 20
)

// parked holds the inputs that were read and are not wholly decided, in order.
type parked struct {
	inputs       [bus.Partitions][]bus.Record
	count, bytes int
}

func (p *parked) add(partition int, in bus.Record) {
	p.inputs[partition] = append(p.inputs[partition], in)
	p.count, p.bytes = p.count+1, p.bytes+in.Cost()
}

func (p *parked) dropFirst(partition int) {
	inputs := p.inputs[partition]
	p.count, p.bytes = p.count-1, p.bytes-inputs[0].Cost()
	inputs[0], p.inputs[partition] = bus.Record{}, inputs[1:]
}

func (p *parked) isFull() bool { return p.count >= maxParked || p.bytes >= maxParkedBytes }

// oldest returns the partition whose input has waited longest. There must be one.
func (p *parked) oldest() int {
	oldest := -1
	for partition, inputs := range p.inputs {
		if len(inputs) > 0 && (oldest < 0 || inputs[0].Seq < p.inputs[oldest][0].Seq) {
			oldest = partition
		}
	}
	return oldest
}

// advance notes that every input read so far is decided, except in parked partitions.
func (l *loop) advance() {
	share := l.share
	for partition, inputs := range &l.parked.inputs {
		if len(inputs) > 0 {
			share.Owns[partition] = false
		}
	}
	l.cursor.advance(share, l.lastIn)
}

// resumeParked decides as many parked inputs as fit one commit.
func (l *loop) resumeParked(ctx context.Context) error {
	for l.parked.count > 0 && ctx.Err() == nil {
		partition := l.parked.oldest()
		whole, err := l.decideIn(ctx, partition, l.parked.inputs[partition][0])
		if err == nil && whole {
			l.parked.dropFirst(partition)
			l.advance()
		}
		if err == nil && l.roundIsReady() {
			err = l.startPublish(ctx)
		}
		if err != nil {
			return err
		}
		if l.mustCommit() {
			break
		}
	}
	return l.flush(ctx)
}
