package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

const (
	readAhead      = 512 // records
	readAheadBytes = 8 << 20
)

// A Reader delivers a stream's records in order and without a gap. Once it
// cannot promise that, as after a lost connection, it closes Records; the
// caller then checks the stream and starts another from its own cursor.
type Reader struct {
	Records <-chan Record

	stop func()
	err  error // Set before Records is closed.
}

// Follow reads from sequence from on, through a consumer of its own that no
// other reader can disturb. With no filter it reads every subject.
func (s *Stream) Follow(ctx context.Context, from uint64, filters ...string) (*Reader, error) {
	consumer, err := s.js.CreateConsumer(ctx, s.Name, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: max(from, 1), FilterSubjects: filters,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return nil, fmt.Errorf("follow stream %s: %w", s.Name, err)
	}
	messages, err := consumer.Messages(
		jetstream.PullMaxMessagesWithBytesLimit(readAhead, readAheadBytes),
		jetstream.PullExpiry(5*time.Second), jetstream.PullHeartbeat(time.Second),
		jetstream.WithMessagesErrOnMissingHeartbeat(true))
	if err != nil {
		return nil, fmt.Errorf("follow stream %s: %w", s.Name, err)
	}
	records, stopped := make(chan Record, readAhead), make(chan struct{})
	r := &Reader{Records: records, stop: func() {
		close(stopped)
		messages.Stop()
		// Nothing waits for the answer, since the server also drops idle consumers.
		_ = s.js.Conn().Publish(s.apiSubject("CONSUMER.DELETE", consumer.CachedInfo().Name), nil)
	}}
	go func() {
		r.err = fmt.Errorf("follow stream %s: %w", s.Name, pump(messages, records, stopped))
		close(records)
	}()
	return r, nil
}

func (s *Stream) apiSubject(call, consumer string) string {
	return jetstream.DefaultAPIPrefix + call + "." + s.Name + "." + consumer
}

func pump(messages jetstream.MessagesContext, records chan<- Record, stopped <-chan struct{}) error {
	for delivered := uint64(1); ; delivered++ {
		m, err := messages.Next()
		if err != nil {
			return err
		}
		meta, err := m.Metadata()
		if err != nil {
			return err
		}
		if meta.Sequence.Consumer != delivered {
			return errors.New("a record was lost on the way")
		}
		select {
		case records <- Record{meta.Sequence.Stream, meta.Timestamp.UTC(), m.Subject(), m.Headers(), m.Data()}:
		case <-stopped:
			return context.Canceled
		}
	}
}

// Err says why Records was closed. It must not be called before that.
func (r *Reader) Err() error { return r.err }

// Stop releases the reader. It must be called once.
func (r *Reader) Stop() { r.stop() }

// Read yields the records that match filter, from sequence from to the last
// such record stored at the time of the call. An error ends it.
func (s *Stream) Read(ctx context.Context, filter string, from uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		last, err := s.Last(ctx, filter)
		if errors.Is(err, ErrNoRecord) || err == nil && last.Seq < from {
			return
		}
		var reader *Reader
		if err == nil {
			reader, err = s.Follow(ctx, from, filter)
		}
		if err != nil {
			yield(Record{}, err)
			return
		}
		defer reader.Stop()
		for {
			select {
			case <-ctx.Done():
				yield(Record{}, ctx.Err())
				return
			case record, ok := <-reader.Records:
				if !ok {
					yield(Record{}, reader.Err())
					return
				}
				if record.Seq > last.Seq || !yield(record, nil) || record.Seq == last.Seq {
					return
				}
			}
		}
	}
}

// Tail passes each record from sequence from on to handle, until ctx is done or
// something fails permanently. After any other failure, of NATS or of handle, it
// resumes with the record that was not handled.
func (s *Stream) Tail(ctx context.Context, from uint64, handle func(Record) error, filters ...string) error {
	return Retry(ctx, zerolog.Nop(), "", func() error {
		if _, err := s.End(ctx); err != nil {
			return err
		}
		reader, err := s.Follow(ctx, from, filters...)
		if err != nil {
			return err
		}
		defer reader.Stop()
		for {
			select {
			case <-ctx.Done():
				return nil
			case record, ok := <-reader.Records:
				if !ok {
					return reader.Err()
				}
				if err := handle(record); err != nil {
					return err
				}
				from = record.Seq + 1
			}
		}
	})
}
