package client

import (
	"sync"
	"time"
)

// A stopwatch measures a handler's own time. It is safe for concurrent use.
type stopwatch struct {
	mu     sync.Mutex
	pauses int
	total  time.Duration // Up to since.
	since  time.Time
}

func startStopwatch() *stopwatch { return &stopwatch{since: time.Now()} }

func (s *stopwatch) read() (elapsed time.Duration, paused bool) { return s.advance(0) }

// pause stops the time until every pause has been resumed.
func (s *stopwatch) pause() (resume func()) {
	s.advance(1)
	return func() { s.advance(-1) }
}

func (s *stopwatch) advance(pauses int) (elapsed time.Duration, paused bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.pauses == 0 {
		s.total += now.Sub(s.since)
	}
	s.since = now
	s.pauses += pauses
	return s.total, s.pauses > 0
}
