// Package cathedraltest runs a Cathedral server on loopback for tests. It keeps
// the real server's limits and quirks, injects faults, and lets a test tamper
// with what is stored. It has only the routes and parameters that the client uses.
package cathedraltest

import (
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/keepword/keepword/internal/mirror/cathedral"
)

// A Version is a behaviour of the real server.
type Version string

const (
	// Oldest strips text between angle brackets, and has no snapshots.
	Oldest Version = "oldest"
	// Newest has snapshots and drift.
	Newest Version = "newest"
)

// Versions lists the behaviours, for tests that run against each.
func Versions() []Version { return []Version{Oldest, Newest} }

// A Server is safe for concurrent use.
type Server struct {
	// URL is the server's address on loopback.
	URL string

	t       testing.TB
	version Version

	// mu guards what follows, and the contents of every Account.
	mu       sync.Mutex
	accounts map[string]*Account // By API key.
	clock    time.Time
	lifetime time.Duration
	rates    *rateLimiter
	faults   faults
	requests int
}

// New starts a server that stops when the test ends. It has no rate limits
// until LimitRates is called.
func New(t testing.TB, v Version) *Server {
	s := &Server{t: t, version: v, accounts: map[string]*Account{}}
	mux := s.routes()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(mux, w, r) }))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Requests returns how many requests have arrived.
func (s *Server) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// ExpireAfter gives new memories a lifetime, as the server's operator can.
func (s *Server) ExpireAfter(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lifetime = d
}

// An object is a JSON object in an answer.
type object = map[string]any

type answer struct {
	status int
	body   object
}

func success(status int, body object) answer {
	body["success"] = true
	return answer{status, body}
}

func failure(status int, detail string) answer { return answer{status, object{"detail": detail}} }

// invalid is a 422, which echoes the input that it rejects.
func invalid(field string, input any) answer {
	detail := object{"loc": []string{"body", field}, "msg": "invalid value", "input": input}
	return answer{http.StatusUnprocessableEntity, object{"detail": []object{detail}}}
}

// A handler runs with the server's lock held.
type handler func(*Account, *http.Request) answer

func (s *Server) routes() *http.ServeMux {
	mux := http.NewServeMux()
	add := func(pattern string, perMinute int, h handler) { mux.Handle(pattern, s.endpoint(perMinute, h)) }
	add("GET /me", 30, (*Account).me)
	add("GET /memories", 120, (*Account).list)
	add("POST /memories", 120, (*Account).create)
	add("POST /memories/bulk", 10, (*Account).createAll)
	add("GET /memories/{id}", 120, (*Account).get)
	add("PATCH /memories/{id}", 60, (*Account).patch)
	add("DELETE /memories/{id}", 60, (*Account).delete)
	if s.version == Newest {
		add("POST /snapshot", 10, (*Account).takeSnapshot)
		add("GET /snapshots", 30, (*Account).listSnapshots)
		add("GET /snapshot/{id}", 30, (*Account).getSnapshot)
		add("GET /drift", 20, (*Account).drift)
	}
	return mux
}

func (s *Server) endpoint(perMinute int, h handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		var a answer
		switch account := s.accounts[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]; {
		case !s.rates.allow(r.URL.Path, perMinute):
			a = answer{http.StatusTooManyRequests, object{"error": "Rate limit exceeded"}}
		case account == nil:
			a = failure(http.StatusUnauthorized, "Unknown API key")
		default:
			a = h(account, r)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(a.status)
		_ = json.MarshalWrite(w, a.body) // The client may have gone.
	}
}

// tick returns the time to the microsecond, never the same twice.
func (s *Server) tick() time.Time {
	s.clock = s.clock.Add(time.Microsecond)
	if now := time.Now().UTC().Truncate(time.Microsecond); now.After(s.clock) {
		s.clock = now
	}
	return s.clock
}

func stamp(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.Format("2006-01-02T15:04:05.000000-07:00")
}

func newID() string {
	var id [8]byte
	_, _ = rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func render(memories []cathedral.Memory) []object {
	out := make([]object, len(memories))
	for i, m := range memories {
		out[i] = object{
			"id": m.ID, "content": m.Content, "category": m.Category, "tags": m.Tags, "importance": m.Importance,
			"created_at": stamp(m.CreatedAt), "expires_at": stamp(m.ExpiresAt), "access_count": 0,
		}
	}
	return out
}
