package bus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/keepword/keepword/internal/state/disk"
)

// MaxBatch is the most messages that the server commits at once.
const MaxBatch = 1000

const (
	publishTimeout = 10 * time.Second
	maxBatchBytes  = 4 << 20
	shortBatch     = 64
)

// DoneHeader is on every output of a stage. It holds the sequence of the last
// input that was wholly decided once the output was recorded.
const DoneHeader = "Keepword-Done"

// ErrConflict says that a write's expected sequence was not the stream's, and
// that nothing was stored.
var ErrConflict = errors.New("someone else wrote first")

// ErrTooManyBatches says that a stream has all the open batches that it allows, as any
// agent can arrange, or takes none so long; and that nothing was stored. Single messages
// still go through.
var ErrTooManyBatches = errors.New("the stream has too many open batches, or the server's batch.max_msgs is too low")

// ErrFull says that a stream, its account or its disk has no room. Nothing old
// is dropped to make any.
var ErrFull = disk.ErrFull

// The server's codes for an account's limit, the server's, and a store that failed.
var noRoomCodes = []jetstream.ErrorCode{10002, 10023, 10077}

// Publish stores up to [MaxBatch] messages in one stream, all or none, and
// returns the sequence of the last. They are then on disk, if the server syncs
// its writes. After an error other than [ErrConflict] they may have been stored.
func (b *Bus) Publish(ctx context.Context, msgs ...*nats.Msg) (last uint64, err error) {
	if slices.ContainsFunc(msgs, isForMessages) {
		if err := b.RecordOutage(ctx); err != nil {
			return 0, err
		}
	}
	return b.publish(ctx, msgs)
}

// PublishAfter is [Bus.Publish] for a message that must directly follow a sequence in its
// stream. It adds that condition to the message's headers.
func (b *Bus) PublishAfter(ctx context.Context, end uint64, msg *nats.Msg) (seq uint64, _ error) {
	if msg.Header == nil {
		msg.Header = nats.Header{}
	}
	msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(end, 10))
	return b.Publish(ctx, msg)
}

func (b *Bus) publish(ctx context.Context, msgs []*nats.Msg) (last uint64, err error) {
	if err := disk.CheckFloor(b.dir); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	if len(msgs) == 1 {
		ack, err := b.JS.PublishMsg(ctx, msgs[0])
		if err != nil {
			return 0, publishError(err)
		}
		return ack.Sequence, nil
	}
	// The server's word that it takes a batch spares sending a long one in vain. A short one is sent while the server opens it.
	ack, err := jetstreamext.PublishMsgBatch(ctx, b.JS, msgs, jetstreamext.BatchFlowControl{AckFirst: len(msgs) > shortBatch, AckTimeout: b.JS.Options().DefaultTimeout})
	if err != nil {
		return 0, publishError(err)
	}
	return ack.Sequence, nil
}

// PublishAll stores any number of messages in one stream, in order, in as few
// batches as it can. After an error, some of the first may have been stored.
func (b *Bus) PublishAll(ctx context.Context, msgs []*nats.Msg) error {
	for len(msgs) > 0 {
		n := 0
		for size := 0; n < min(len(msgs), MaxBatch) && size < maxBatchBytes; n++ {
			size += len(msgs[n].Data)
		}
		_, err := b.Publish(ctx, msgs[:n]...)
		if errors.Is(err, ErrTooManyBatches) {
			err = nil
			for i := 0; i < n && err == nil; i++ {
				_, err = b.Publish(ctx, msgs[i])
			}
		}
		if err != nil {
			return err
		}
		msgs = msgs[n:]
	}
	return nil
}

func publishError(err error) error {
	const (
		wrongLastSequenceOnReplicas = 10164
		incompleteBatch             = 10176 // Which is also what 2.12 calls one too many.
		batchTooLong                = 10199
	)
	switch api, ok := errors.AsType[*jetstream.APIError](err); {
	case !ok:
	case api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence, api.ErrorCode == wrongLastSequenceOnReplicas:
		return ErrConflict
	case api.Code == http.StatusTooManyRequests, api.ErrorCode == incompleteBatch, api.ErrorCode == batchTooLong:
		return ErrTooManyBatches
	case slices.Contains(noRoomCodes, api.ErrorCode):
		return fmt.Errorf("%w (%s)", ErrFull, api.Description)
	}
	return fmt.Errorf("store in JetStream: %w", err)
}

// NextOfWrite is [Reader.NextStored], and also waits for the rest of last's batch, which
// the server may begin to deliver before it has counted it. The reader must have no filter.
func (r *Reader) NextOfWrite(last Record) (next Record, ok bool) {
	last.more = last.more || !last.EndsBatch()
	return r.NextStored(last)
}

// EndsBatch reports whether nothing more was stored in one write with r.
func (r Record) EndsBatch() bool {
	return r.Header.Get(jetstreamext.BatchIDHeader) == "" || r.Header.Get(jetstreamext.BatchCommitHeader) != ""
}
