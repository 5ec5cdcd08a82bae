package stage

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/state/store"
)

// A MemoryStream is a stream in memory, with JetStream's atomic batches and its
// check of a subject's last sequence. It ignores filters, so it holds one lane.
type MemoryStream struct {
	latency func() time.Duration // If set, the wait before a follower gets each record.

	mu      sync.Mutex
	records []bus.Record
	grown   chan struct{} // Closed and replaced by each write.
}

func NewMemoryStream() *MemoryStream { return &MemoryStream{grown: make(chan struct{})} }

// Store stores msgs, all or none, as if the server's clock said at.
func (s *MemoryStream) Store(at time.Time, msgs ...*nats.Msg) (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := map[string]uint64{}
	for _, r := range s.records {
		last[r.Subject] = r.Seq
	}
	for _, m := range msgs {
		if want := m.Header.Get(jetstream.ExpectedLastSubjSeqHeader); want != "" && want != strconv.FormatUint(last[m.Subject], 10) {
			return 0, bus.ErrConflict
		}
	}
	for i, m := range msgs {
		header := nats.Header{}
		maps.Copy(header, m.Header)
		if len(msgs) > 1 {
			header.Set(jetstreamext.BatchIDHeader, "batch")
			if i == len(msgs)-1 {
				header.Set(jetstreamext.BatchCommitHeader, "1")
			}
		}
		s.records = append(s.records, bus.Record{Seq: uint64(len(s.records) + 1), Time: at, Subject: m.Subject, Header: header, Data: m.Data})
	}
	close(s.grown)
	s.grown = make(chan struct{})
	return uint64(len(s.records)), nil
}

// Records returns all that is stored.
func (s *MemoryStream) Records() []bus.Record {
	records, _ := s.since(1)
	return records
}

func (s *MemoryStream) since(seq uint64) (_ []bus.Record, grown <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records[min(int(seq)-1, len(s.records)):]), s.grown
}

func (s *MemoryStream) End(ctx context.Context) (bus.End, error) {
	return bus.End{Seq: uint64(len(s.Records()))}, ctx.Err()
}

func (s *MemoryStream) CheckWhole(context.Context) error { return nil }

func (s *MemoryStream) Reaches(ctx context.Context, seq uint64) (bus.End, bool, error) {
	end, err := s.End(ctx)
	return end, end.Seq >= seq, err
}

func (s *MemoryStream) Read(_ context.Context, _ string, from uint64) iter.Seq2[bus.Record, error] {
	return func(yield func(bus.Record, error) bool) {
		records, _ := s.since(from)
		for _, r := range records {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func (s *MemoryStream) Follow(ctx context.Context, from uint64, _ ...string) (*bus.Reader, error) {
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	delivered := make(chan bus.Record, 64)
	go func() {
		for ctx.Err() == nil {
			records, grown := s.since(from)
			for _, r := range records {
				if s.latency != nil && ctx.Err() == nil {
					time.Sleep(s.latency())
				}
				select {
				case delivered <- r:
					from++
				case <-ctx.Done():
				}
			}
			select {
			case <-grown:
			case <-ctx.Done():
			}
		}
	}()
	return &bus.Reader{Records: delivered, Stop: stop}, nil
}

// A fakeRoster gives a replica whatever share the test sets, and passes its marks to its peer.
type fakeRoster struct {
	heard chan struct{}
	peer  *fakeRoster

	mu    sync.Mutex
	share bus.Share
	marks []bus.Mark // The peer's.
}

// newFakeRoster returns the roster of a replica that is alone.
func newFakeRoster() *fakeRoster {
	r := &fakeRoster{heard: make(chan struct{}, 1), share: bus.Share{Alone: true}}
	for partition := range r.share.Owns {
		r.share.Owns[partition] = true
	}
	return r
}

func (r *fakeRoster) HoldUp(string) {}

// Run signals as the peer's heartbeats would.
func (r *fakeRoster) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(500 * time.Millisecond):
			r.update(func() {})
		}
	}
}

func (r *fakeRoster) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	select {
	case r.heard <- struct{}{}:
	default:
	}
}

func (r *fakeRoster) Share() bus.Share {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.share
}

func (r *fakeRoster) Marks() []bus.Mark {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.marks
}

func (r *fakeRoster) Report(_ uint64, marks []bus.Mark) {
	if r.peer != nil && !slices.Equal(r.peer.Marks(), marks) {
		r.peer.update(func() { r.peer.marks = marks })
	}
}

// NewInMemory returns a runner that is the only replica, over streams in memory.
func NewInMemory(s Stage, in, out *MemoryStream, db *store.DB) *Runner {
	s.Start = nil // There is no archive.
	r, roster := New(s, new(bus.Bus), db, zerolog.Nop()), newFakeRoster()
	r.in, r.out, r.roster, r.heard = in, out, roster, roster.heard
	r.publish = func(_ context.Context, msgs ...*nats.Msg) (uint64, error) { return out.Store(time.Now(), msgs...) }
	return r
}

// OpenStore returns a new store, which is closed when the test ends.
func OpenStore(t *testing.T) *store.DB {
	db, err := store.Open(t.TempDir(), zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}
