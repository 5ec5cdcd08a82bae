package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sort"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	maxLostReaders = 10 // in a row, in one call of Read

	// onItsWay is the longest that a stored record is expected to take to arrive.
	onItsWay = 20 * time.Millisecond
)

// A Reader delivers a stream's records in order and without a gap. Once it
// cannot promise that, as after a lost connection, it closes Records; the
// caller then checks the stream and starts another from its own cursor.
type Reader struct {
	Records <-chan Record
	Stop    func() // Releases the reader.

	err error // Set before Records is closed.
}

// Follow reads from sequence from on, through a consumer of its own that no
// other reader can disturb. It takes at most one filter, and with none reads every subject.
func (s *Stream) Follow(ctx context.Context, from uint64, filters ...string) (*Reader, error) {
	return s.FollowSeeing(ctx, from, func(Record) {}, filters...)
}

// FollowSeeing is [Stream.Follow], and shows each record to see as it arrives, which
// may be well before it is taken. The reader waits for see.
func (s *Stream) FollowSeeing(ctx context.Context, from uint64, see func(Record), filters ...string) (*Reader, error) {
	c, err := s.catalogue(ctx)
	if err != nil {
		return nil, err
	}
	conn, records, from := s.js.Conn(), make(chan Record, readAhead), max(from, 1)
	p := &puller{
		conn: conn, inbox: conn.NewInbox(), incoming: make(chan *nats.Msg, readAhead+16), maxBytes: readAheadBytes,
		records: records, see: see, next: max(from, c.Archived(s.role)+1), checkNotArchived: s.checkNotArchived,
	}
	var consumer string
	if p.next == from {
		if consumer, err = s.newConsumer(ctx, from, filters); err != nil {
			return nil, err
		}
	}
	if filters == nil {
		keep := s.delivered.newReader()
		p.see = func(r Record) {
			keep(r)
			see(r)
		}
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	follow := func() (err error) {
		if consumer == "" {
			if err := p.passAll(ctx, s.readArchived(ctx, c, append(filters, ">")[0], from, p.next-1)); err != nil {
				return err
			}
			if consumer, err = s.newConsumer(ctx, p.next, filters); err != nil {
				return err
			}
		}
		// Nothing waits for the answer, since the server also drops idle consumers.
		defer conn.Publish(jetstream.DefaultAPIPrefix+"CONSUMER.DELETE."+consumer, nil) //nolint:errcheck // As above.
		p.subject = jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + consumer
		return p.run(ctx)
	}
	r := &Reader{Records: records, Stop: stop}
	go func() {
		defer close(records)
		r.err = fmt.Errorf("follow stream %s: %w", s.Name, follow())
	}()
	return r, nil
}

// newConsumer returns its name after that of its stream.
func (s *Stream) newConsumer(ctx context.Context, from uint64, filters []string) (string, error) {
	consumer, err := retryDuringElection(ctx, s, func(ctx context.Context) (jetstream.Consumer, error) {
		return s.js.CreateConsumer(ctx, s.Name, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from, FilterSubjects: filters,
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
		})
	})
	if err != nil {
		return "", fmt.Errorf("follow stream %s: %w", s.Name, err)
	}
	return s.Name + "." + consumer.CachedInfo().Name, nil
}

// NextStored returns the record after last, if it was stored by the time that last
// was sent. So it waits for what is on its way, and never for anything new.
func (r *Reader) NextStored(last Record) (next Record, ok bool) {
	select {
	case next, ok = <-r.Records:
		return next, ok
	default:
	}
	if last.more {
		select {
		case next, ok = <-r.Records:
		case <-time.After(onItsWay):
		}
	}
	return next, ok
}

// Err says why Records was closed. It must not be called before that.
func (r *Reader) Err() error { return r.err }

// Read yields the records that match filter, from sequence from to the last such
// record stored at the time of the call. An error ends it. From a sequence that is
// forgotten it fails with [ErrForgotten], and from 0 it yields all that is left.
func (s *Stream) Read(ctx context.Context, filter string, from uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := s.read(ctx, filter, from, func(r Record) bool { return yield(r, nil) }); err != nil {
			yield(Record{}, err)
		}
	}
}

func (s *Stream) read(ctx context.Context, filter string, from uint64, yield func(Record) bool) error {
	last, err := s.ask(ctx, getRequest{LastFor: filter})
	if err == nil && last.Seq < from {
		return nil
	}
	if err != nil && !errors.Is(err, ErrNoRecord) {
		return err
	}
	// This is read second, so it has whatever left JetStream before the first answer.
	c, err := s.catalogue(ctx)
	if err != nil {
		return err
	}
	if archived := c.Archived(s.role); max(from, 1) <= archived {
		for r, err := range s.readArchived(ctx, c, filter, from, min(archived, cmp.Or(last.Seq, archived))) {
			if err != nil || !yield(r) {
				return err
			}
		}
		from = archived + 1
	}
	if last.Seq < max(from, 1) {
		return nil
	}
	return s.readTo(ctx, filter, from, last.Seq, yield)
}

// each passes records to handle, from a reader of its own, until handle returns
// false, which is no error, or ctx is done or the reader is lost.
func (s *Stream) each(ctx context.Context, from uint64, filters []string, handle func(Record) bool) error {
	reader, err := s.Follow(ctx, from, filters...)
	if err != nil {
		return err
	}
	defer reader.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case record, ok := <-reader.Records:
			if !ok {
				return reader.Err()
			}
			if !handle(record) {
				return nil
			}
		}
	}
}

// readTo yields the records up to last. A reader may be lost while the stream is
// well: it lives on one node of a cluster, and is dropped if yield is slow. Another goes on.
func (s *Stream) readTo(ctx context.Context, filter string, from, last uint64, yield func(Record) bool) error {
	for lost := 0; ; lost++ {
		began := from
		err := s.each(ctx, from, []string{filter}, func(r Record) bool {
			from, lost = r.Seq+1, 0
			return r.Seq <= last && yield(r) && r.Seq < last
		})
		switch {
		case errors.Is(err, errArchived):
			continue
		case err == nil || s.Copies == 1 && from == began || lost == maxLostReaders:
			return err
		}
		if _, err := s.End(ctx); err != nil {
			return err
		}
	}
}

// Tail passes each record from sequence from on to handle, until ctx is done or
// something fails permanently. After any other failure, of NATS or of handle, it
// logs the cause and resumes with the record that was not handled.
func (s *Stream) Tail(ctx context.Context, from uint64, handle func(Record) error, filters ...string) error {
	return Retry(ctx, s.log, "following "+s.Name+" again", func() error {
		if _, err := s.End(ctx); err != nil {
			return err
		}
		for {
			var failed error
			err := s.each(ctx, from, filters, func(r Record) bool {
				if failed = handle(r); failed == nil {
					from = r.Seq + 1
				}
				return failed == nil
			})
			if !errors.Is(err, errArchived) {
				return cmp.Or(failed, err)
			}
		}
	})
}

// LastBefore returns the sequence up to which the stream was stored before a time. That
// is never less than where it is forgotten.
func (s *Stream) LastBefore(ctx context.Context, t time.Time) (uint64, error) {
	c, err1 := s.catalogue(ctx)
	end, err2 := s.End(ctx)
	err := cmp.Or(err1, err2)
	if err != nil || end.Time.Before(t) {
		return end.Seq, err
	}
	oldest := c.Forgotten(s.role) + 1
	for _, part := range c.Segments[s.role] { // This spares the archive most of the search.
		if part.Until.Before(t) {
			oldest = part.Last + 1
		}
	}
	before := sort.Search(int(end.Seq+1-oldest), func(i int) bool {
		// A record that is redacted goes with the next.
		for seq := oldest + uint64(i); err == nil && seq <= end.Seq; seq++ {
			r, unread := s.Get(ctx, seq)
			if !errors.Is(unread, ErrNoRecord) {
				err = unread
				return !r.Time.Before(t)
			}
		}
		return true
	})
	return oldest - 1 + uint64(before), err
}
