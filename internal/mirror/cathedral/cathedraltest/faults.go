package cathedraltest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// A Write is a POST, PATCH or DELETE.
type Write struct {
	// N counts the server's writes from 1.
	N      int
	Method string
	Path   string
}

// A Fault is what befalls a write.
type Fault int

const (
	// None lets the write through.
	None Fault = iota
	// Lost answers 502, and the write has no effect.
	Lost
	// Landed answers 502 after the write has taken effect.
	Landed
)

type faults struct {
	writes int
	down   bool
	delay  time.Duration
	before func(Write) Fault
	after  func(Write)
}

// BeforeWrite has hook decide the fate of each write; nil removes it. Hooks may
// block, tamper and make requests, and may run concurrently.
func (s *Server) BeforeWrite(hook func(Write) Fault) {
	s.change(func(f *faults) { f.before = hook })
}

// AfterWrite runs hook when a write has been handled and before its answer is
// sent; nil removes it. It does not run for a write that was lost.
func (s *Server) AfterWrite(hook func(Write)) {
	s.change(func(f *faults) { f.after = hook })
}

// FailWrite has fault befall the n-th write from now, counting from 1. It
// replaces the hook of BeforeWrite.
func (s *Server) FailWrite(n int, fault Fault) {
	n += s.Writes()
	s.BeforeWrite(func(w Write) Fault {
		if w.N == n {
			return fault
		}
		return None
	})
}

// SetDown makes the server answer every request with a 503 that is not JSON.
func (s *Server) SetDown(down bool) { s.change(func(f *faults) { f.down = down }) }

// SetDelay holds each request for d, or until its client gives up.
func (s *Server) SetDelay(d time.Duration) { s.change(func(f *faults) { f.delay = d }) }

// Writes returns how many writes have arrived while the server was up.
func (s *Server) Writes() (n int) {
	s.change(func(f *faults) { n = f.writes })
	return n
}

func (s *Server) change(fn func(*faults)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn(&s.faults)
}

// admit counts a request and returns the faults in force for it.
func (s *Server) admit(r *http.Request) faults {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if r.Method != http.MethodGet && !s.faults.down {
		s.faults.writes++
	}
	return s.faults
}

func (s *Server) serve(next http.Handler, w http.ResponseWriter, r *http.Request) {
	f := s.admit(r)
	// Until the body is read, net/http does not notice that the client has gone.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if f.delay > 0 {
		select {
		case <-time.After(f.delay):
		case <-r.Context().Done():
			return
		}
	}
	switch {
	case f.down:
		http.Error(w, "<html>unavailable</html>", http.StatusServiceUnavailable)
	case r.Method == http.MethodGet:
		next.ServeHTTP(w, r)
	default:
		f.serveWrite(next, w, r)
	}
}

func (f faults) serveWrite(next http.Handler, w http.ResponseWriter, r *http.Request) {
	write, fault := Write{f.writes, r.Method, r.URL.Path}, None
	if f.before != nil {
		fault = f.before(write)
	}
	held := httptest.NewRecorder()
	if fault != Lost {
		next.ServeHTTP(held, r)
		if f.after != nil {
			f.after(write)
		}
	}
	if fault != None {
		http.Error(w, "<html>bad gateway</html>", http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", held.Header().Get("Content-Type"))
	w.WriteHeader(held.Code)
	_, _ = held.Body.WriteTo(w) // The client may have gone.
}

// LimitRates enforces the documented rates, for each path and across accounts,
// in fixed windows of a minute on the given clock.
func (s *Server) LimitRates(now func() time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rates = &rateLimiter{now: now, windows: map[allowance]window{}}
}

type allowance struct {
	path      string
	perMinute int
}

type window struct {
	ends time.Time
	used int
}

type rateLimiter struct {
	now     func() time.Time
	windows map[allowance]window
}

func (l *rateLimiter) allow(path string, perMinute int) bool {
	if l == nil {
		return true
	}
	key, now := allowance{path, perMinute}, l.now()
	w := l.windows[key]
	if !now.Before(w.ends) {
		w = window{ends: now.Add(time.Minute)}
	}
	w.used++
	l.windows[key] = w
	return w.used <= perMinute
}
