package bus

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/internal/bus/group"
)

type sharedCall = group.Call[[]*nats.Msg, uint64]

// PublishShared stores one or two messages in order, and returns the sequence of the last. They
// may share their sync with those of concurrent callers. After an error any may have been stored.
func (b *Bus) PublishShared(ctx context.Context, msgs ...*nats.Msg) (last uint64, _ error) {
	if slices.ContainsFunc(msgs, func(msg *nats.Msg) bool { return !isForMessages(msg) || msg.Size() > group.MaxMessageBytes }) {
		return b.publishEach(ctx, msgs)
	}
	return b.shared.Do(ctx, msgs)
}

// IsStoring reports whether [Bus.PublishShared] has messages on their way to MESSAGES.
func (b *Bus) IsStoring() bool { return b.shared.Busy() }

func (b *Bus) publishEach(ctx context.Context, msgs []*nats.Msg) (last uint64, err error) {
	for _, msg := range msgs {
		if last, err = b.Publish(ctx, msg); err != nil {
			break
		}
	}
	return last, err
}

func (b *Bus) publishTogether(calls []*sharedCall) {
	ctx := context.Background() // Publish has its own timeout.
	var msgs []*nats.Msg
	for _, call := range calls {
		msgs = append(msgs, call.In...)
	}
	if len(msgs) >= group.LeastBatch {
		if last, err := b.Publish(ctx, msgs...); !errors.Is(err, ErrTooManyBatches) {
			for _, call := range slices.Backward(calls) {
				call.Err = err
				if err == nil {
					call.Out, last = last, last-uint64(len(call.In))
				}
			}
			return
		}
	}
	var publishing sync.WaitGroup
	for _, call := range calls[1:] {
		publishing.Go(func() { call.Out, call.Err = b.publishEach(ctx, call.In) })
	}
	calls[0].Out, calls[0].Err = b.publishEach(ctx, calls[0].In)
	publishing.Wait()
}
