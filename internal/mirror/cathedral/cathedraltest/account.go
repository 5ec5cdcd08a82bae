package cathedraltest

import (
	"net/http"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/mirror/cathedral"
)

const freeQuota = 1000

// An Account is a free-tier account. Its exported methods go behind the API's
// back: they are not counted, limited or cleaned.
type Account struct {
	// Key is the account's API key.
	Key string

	server    *Server
	quota     int
	memories  []cathedral.Memory // By creation time, then id.
	snapshots []snapshot         // Oldest first.
}

// NewAccount registers an account.
func (s *Server) NewAccount() *Account {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &Account{Key: "cathedral_" + newID() + newID() + newID(), server: s, quota: freeQuota}
	s.accounts[a.Key] = a
	return a
}

// Client returns a client that is not paced and tries three times without
// waiting to speak of. The options apply after those.
func (a *Account) Client(opts ...cathedral.Option) *cathedral.Client {
	quick := []cathedral.Option{cathedral.WithoutPacing(), cathedral.WithRetries(3, time.Microsecond)}
	c, err := cathedral.New(a.server.URL, a.Key, append(quick, opts...)...)
	if err != nil {
		a.server.t.Fatal(err)
	}
	return c
}

// Memories returns a copy of what is stored, oldest first.
func (a *Account) Memories() []cathedral.Memory {
	defer a.lock()()
	return slices.Clone(a.memories)
}

// Put stores an identity memory as the Python bridge does, and returns its id.
func (a *Account) Put(content string) string {
	defer a.lock()()
	m := cathedral.Memory{ID: newID(), Content: content, Category: cathedral.Identity, Importance: 0.9, CreatedAt: a.server.tick()}
	a.memories = append(a.memories, m)
	return m.ID
}

// Edit replaces a memory's content. The test fails if there is no such memory.
func (a *Account) Edit(id, content string) {
	a.tamper(id, func(i int) { a.memories[i].Content = content })
}

// Remove deletes a memory. The test fails if there is no such memory.
func (a *Account) Remove(id string) {
	a.tamper(id, func(i int) { a.memories = slices.Delete(a.memories, i, i+1) })
}

// SetQuota changes how many memories the account may hold, from 1,000.
func (a *Account) SetQuota(memories int) {
	defer a.lock()()
	a.quota = memories
}

// SetRevoked makes the server refuse the account's key, or accept it again.
func (a *Account) SetRevoked(revoked bool) {
	defer a.lock()()
	a.server.accounts[a.Key] = a
	if revoked {
		delete(a.server.accounts, a.Key)
	}
}

func (a *Account) lock() (unlock func()) {
	a.server.mu.Lock()
	return a.server.mu.Unlock
}

func (a *Account) tamper(id string, fn func(i int)) {
	defer a.lock()()
	if i := find(a.memories, id); i >= 0 {
		fn(i)
	} else {
		a.server.t.Errorf("cathedraltest: there is no memory %s", id)
	}
}

// find returns the place of the memory with an id, or -1.
func find(memories []cathedral.Memory, id string) int {
	return slices.IndexFunc(memories, func(m cathedral.Memory) bool { return m.ID == id })
}

func (a *Account) me(*http.Request) answer {
	stats := object{"total": len(a.memories), "limit": a.quota}
	if a.server.version == Newest {
		stats = object{"total": len(a.memories), "memory_limit": a.quota, "memory_size_limit": maxContent}
	}
	return success(http.StatusOK, object{"agent": object{"tier": "free"}, "memory_stats": stats})
}

func (a *Account) identity() []cathedral.Memory {
	return slices.DeleteFunc(slices.Clone(a.memories), func(m cathedral.Memory) bool { return m.Category != cathedral.Identity })
}
