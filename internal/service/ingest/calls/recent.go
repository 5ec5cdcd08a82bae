package calls

import (
	"context"
	"sync"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/state"
)

const generationBytes = 8 << 20

// recentMessages keeps the records that the tracker read last, which are those that
// calls hand on. It has two generations: when the newer is full, the older is dropped.
type recentMessages struct {
	mu           sync.Mutex
	newer, older map[uint64]bus.Record
	bytes        int    // Of newer.
	redaction    uint64 // The sequence of the latest. Any record before it may be erased.
}

// keeping returns a decide that also keeps its inputs.
func (m *recentMessages) keeping(decide stage.Decide) stage.Decide {
	return func(ctx context.Context, tx *state.Tx, partition int, in bus.Record) ([]events.Fact, bool, error) {
		out, again, err := decide(ctx, tx, partition, in)
		if !again {
			m.keep(in)
		}
		return out, again, err
	}
}

func (m *recentMessages) keep(r bus.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r.Seq <= m.redaction {
		return
	}
	if m.newer == nil || m.bytes >= generationBytes {
		m.newer, m.older, m.bytes = make(map[uint64]bus.Record, len(m.newer)), m.newer, 0
	}
	m.newer[r.Seq] = r
	m.bytes += r.Cost()
}

func (m *recentMessages) get(seq uint64) (bus.Record, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, ok := m.newer[seq]
	if !ok {
		r, ok = m.older[seq]
	}
	return r, ok
}

// forgetThrough drops every record, and keeps none up to a redaction's sequence again.
func (m *recentMessages) forgetThrough(redaction uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.newer, m.older, m.redaction = nil, nil, max(m.redaction, redaction)
}

// message reads an accepted message, or says that it was redacted.
func (s *server) message(ctx context.Context, seq uint64) (*events.Received, error) {
	// A redaction may be waiting behind timers.
	if r, ok := s.feed.recent.get(seq); ok && s.feed.firingPartitions() == 0 {
		m, err := s.services.Bus.Received(ctx, r)
		return &m, err
	}
	m, err := s.services.Texts.Message(ctx, seq)
	return &m, err
}
