package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// This file speaks JetStream's pull protocol itself. nats.go tells a record from the
// server's own messages by its headers, and an agent chooses those. Here it is told
// by its reply subject, which only the server sets.

const (
	readAhead      = 512 // records
	readAheadBytes = 4 << 20

	pullTime      = 5 * time.Second
	heartbeatTime = time.Second
	silenceTime   = 5 * heartbeatTime / 2
)

// A puller moves one consumer's records into a channel, one request at a time.
type puller struct {
	conn     *nats.Conn
	subject  string // Takes the consumer's pull requests.
	inbox    string
	incoming chan *nats.Msg
	maxBytes int // Of one request.

	// The server passes over what is purged without a word. So after a gap in the
	// sequences, or a silence, the puller asks whether next is in the archive.
	next             uint64
	checkNotArchived func(context.Context, uint64) error
	delivered        uint64 // How many records the consumer has sent.

	see     func(Record)
	records chan<- Record
	count   uint64 // Of records passed on.
	// bytesAt has, by count, how many bytes had been passed on by then.
	bytesAt [readAhead + 1]int
}

// run passes records on until ctx is done or one may have been missed.
func (p *puller) run(ctx context.Context) error {
	sub, err := p.conn.ChanSubscribe(p.inbox+".*", p.incoming)
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	for n := 0; ; n++ {
		if err := p.pull(ctx, p.inbox+"."+strconv.Itoa(n)); err != nil {
			return err
		}
	}
}

// pull makes one request, and returns once the server has no more to send for it.
func (p *puller) pull(ctx context.Context, replyTo string) error {
	request := fmt.Appendf(nil, `{"batch": %d, "max_bytes": %d, "expires": %d, "idle_heartbeat": %d}`, readAhead, p.maxBytes, pullTime, heartbeatTime)
	if err := p.conn.PublishRequest(p.subject, replyTo, request); err != nil {
		return err
	}
	silence := time.NewTimer(silenceTime)
	defer silence.Stop()
	for records, bytes := 0, 0; records < readAhead && bytes < p.maxBytes; silence.Reset(silenceTime) {
		var m *nats.Msg
		select {
		case m = <-p.incoming:
		case <-silence.C:
			if len(p.incoming) == 0 { // Otherwise it was this process that was paused.
				return jetstream.ErrNoHeartbeat
			}
			continue
		case <-ctx.Done():
			return ctx.Err()
		}
		switch status, why := m.Header.Get("Status"), m.Header.Get("Description"); {
		case m.Reply != "":
			records, bytes = records+1, bytes+m.Size()
			if err := p.pass(ctx, m); err != nil {
				return err
			}
		case m.Subject != replyTo || status == "100": // The end of an earlier request, or a heartbeat.
		case status == "408":
			return p.checkNotArchived(ctx, p.next)
		case strings.Contains(why, "Exceeds MaxBytes"):
			if records == 0 {
				p.maxBytes *= 2 // The next record is larger than that by itself.
			}
			return nil
		default:
			return fmt.Errorf("the server ended the reading: %s %s", status, why)
		}
	}
	return nil
}

// pass hands on a record that the consumer has sent.
func (p *puller) pass(ctx context.Context, m *nats.Msg) error {
	meta, err := m.Metadata()
	if p.delivered++; err != nil || meta.Sequence.Consumer != p.delivered {
		return errors.New("a record was lost on the way")
	}
	if meta.Sequence.Stream > p.next {
		if err := p.checkNotArchived(ctx, p.next); err != nil {
			return err
		}
	}
	p.next = meta.Sequence.Stream + 1
	return p.hand(ctx, Record{
		Seq: meta.Sequence.Stream, Time: meta.Timestamp.UTC(), Subject: m.Subject, Header: m.Header, Data: m.Data,
		more: meta.NumPending > 0, size: m.Size(), decoded: new(atomic.Pointer[decoded]),
	})
}

// passAll hands on records that come from elsewhere.
func (p *puller) passAll(ctx context.Context, records iter.Seq2[Record, error]) error {
	for r, err := range records {
		if err == nil {
			err = p.hand(ctx, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hand hands a record on, once those that wait to be taken leave room for it.
func (p *puller) hand(ctx context.Context, record Record) error {
	bytesAt := func(count uint64) *int { return &p.bytesAt[count%uint64(len(p.bytesAt))] }
	passed := *bytesAt(p.count)
	for ctx.Err() == nil && passed-*bytesAt(p.count - uint64(len(p.records))) > readAheadBytes {
		time.Sleep(5 * time.Millisecond)
	}
	p.see(record)
	select {
	case p.records <- record:
	case <-ctx.Done():
		return ctx.Err()
	}
	p.count++
	*bytesAt(p.count) = passed + record.wireSize()
	return nil
}
