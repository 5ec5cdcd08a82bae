package bus

import (
	"context"
	"errors"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus/group"
)

const (
	// LeastBatch is the fewest messages that are worth a batch. A lone server stages each
	// batch in files of its own, which takes as long as about this many single syncs.
	LeastBatch = 12
	// A larger message goes alone, so that a batch is bounded and no limit on size can fail it.
	maxSharedBytes = 16 << 10
	maxShared      = maxBatchBytes / maxSharedBytes
)

// PublishShared is [Bus.Publish] for one message, which may share its sync with
// those of concurrent callers.
func (b *Bus) PublishShared(ctx context.Context, msg *nats.Msg) (seq uint64, _ error) {
	if !isForMessages(msg) || msg.Size() > maxSharedBytes {
		return b.Publish(ctx, msg)
	}
	return b.shared.Do(ctx, msg)
}

func (b *Bus) publishTogether(calls []*group.Call[*nats.Msg, uint64]) {
	ctx := context.Background() // Publish has its own timeout.
	if len(calls) >= LeastBatch {
		msgs := make([]*nats.Msg, len(calls))
		for i, call := range calls {
			msgs[i] = call.In
		}
		if last, err := b.Publish(ctx, msgs...); !errors.Is(err, ErrTooManyBatches) {
			for i, call := range calls {
				if call.Err = err; err == nil {
					call.Out = last - uint64(len(calls)-1-i)
				}
			}
			return
		}
	}
	var publishing sync.WaitGroup
	for _, call := range calls[1:] {
		publishing.Go(func() { call.Out, call.Err = b.Publish(ctx, call.In) })
	}
	calls[0].Out, calls[0].Err = b.Publish(ctx, calls[0].In)
	publishing.Wait()
}
