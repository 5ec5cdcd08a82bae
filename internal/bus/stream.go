package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Stream is one of keepword's streams, as it was when the bus was opened.
type Stream struct {
	Name   string
	ID     string
	Copies int // How many servers hold it.

	js     jetstream.JetStream
	handle jetstream.Stream

	upgrades string // The filter for its upgrades; empty if agents do not write to it.
	versions atomic.Pointer[knownVersions]
}

// A Record is a stored NATS message.
type Record struct {
	Seq     uint64
	Time    time.Time // When JetStream stored it, in UTC.
	Subject string
	Header  nats.Header
	Data    []byte

	more bool // The reader that it came from had more to deliver.
}

// ErrNoRecord says that a stream has no such record, or has it no longer.
var ErrNoRecord = errors.New("no such record")

// An End is how far a stream goes.
type End struct {
	Seq  uint64
	Time time.Time
}

// End returns the stream's last sequence. It fails permanently if the stream
// was deleted and made again, since its sequences then mean something else.
func (s *Stream) End(ctx context.Context) (End, error) { return retryDuringElection(ctx, s, s.end) }

// Reaches returns where the stream ends, and whether that is at seq or beyond.
// A follower may deliver a record before its leader counts it, so a stream on a
// cluster is given time.
func (s *Stream) Reaches(ctx context.Context, seq uint64) (end End, ok bool, err error) {
	end, err = retryDuringElection(ctx, s, func(ctx context.Context) (End, error) {
		end, err := s.end(ctx)
		if err == nil && end.Seq < seq {
			err = errShort
		}
		return end, err
	})
	if errors.Is(err, errShort) {
		return end, false, nil
	}
	return end, err == nil, err
}

func (s *Stream) end(ctx context.Context) (End, error) {
	// The shared handle cannot be asked, as it caches the answer without a lock.
	fresh, err := s.js.Stream(ctx, s.Name)
	if err != nil {
		return End{}, fmt.Errorf("look at stream %s: %w", s.Name, err)
	}
	info := fresh.CachedInfo()
	if info.Config.Metadata[metaID] != s.ID {
		return End{}, Permanent(fmt.Errorf("stream %s was deleted and made again; restore it from a backup", s.Name))
	}
	if info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		// Any node answers then, however far behind it is.
		return End{}, fmt.Errorf("look at stream %s: %w", s.Name, errNoLeader)
	}
	return End{info.State.LastSeq, info.State.LastTime.UTC()}, nil
}

// Get returns the record at seq.
func (s *Stream) Get(ctx context.Context, seq uint64) (Record, error) {
	return retryDuringElection(ctx, s, func(ctx context.Context) (Record, error) { return s.record(s.handle.GetMsg(ctx, seq)) })
}

// Last returns the last record whose subject matches filter.
func (s *Stream) Last(ctx context.Context, filter string) (Record, error) {
	return retryDuringElection(ctx, s, func(ctx context.Context) (Record, error) {
		return s.record(s.handle.GetLastMsgForSubject(ctx, filter))
	})
}

func (s *Stream) record(m *jetstream.RawStreamMsg, err error) (Record, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		err = ErrNoRecord
	}
	if err != nil {
		return Record{}, fmt.Errorf("read stream %s: %w", s.Name, err)
	}
	return Record{Seq: m.Sequence, Time: m.Time.UTC(), Subject: m.Subject, Header: m.Header, Data: m.Data}, nil
}

// Erase overwrites a record on disk and removes it. One that is gone is no error.
func (s *Stream) Erase(ctx context.Context, seq uint64) error {
	err := s.handle.SecureDeleteMsg(ctx, seq)
	if _, gone := s.Get(ctx, seq); errors.Is(gone, ErrNoRecord) {
		return nil
	}
	return fmt.Errorf("erase record %d of %s: %w", seq, s.Name, cmp.Or(err, errors.New("it is still there")))
}
