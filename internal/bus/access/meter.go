package access

import (
	"sync"
	"time"
)

// burst is how far ahead of its rate a sender may get, as in the tracker's rule.
const burst = 10 * time.Second

// mostOwed bounds a debt, so that one mistake does not silence an agent for long.
const mostOwed = time.Minute

// An Allowance is one thing that a name may do at some rate.
type Allowance struct {
	Name, Of  string
	PerSecond int
}

// BytesOf returns what an agent may send, if its grant has a rate at all.
func BytesOf(agent string) Allowance { return Allowance{agent, "bytes", 4 << 20} }

// A Meter holds senders to their allowances, before anything is stored. A charge may
// run one into debt, so no request is too large ever to pass. The zero value is ready,
// and safe for concurrent use. It grows with the number of grants.
type Meter struct {
	mu   sync.Mutex
	paid map[Allowance]time.Time // When what was charged so far is paid off.
}

// Wait returns how long a sender must wait before any of those is out of debt, or 0.
func (m *Meter) Wait(now time.Time, allowances ...Allowance) (wait time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range allowances {
		if paid := m.paid[a]; paid.After(now) {
			wait = max(wait, paid.Sub(now)-burst+1)
		}
	}
	return wait
}

// Charge counts so many against an allowance.
func (m *Meter) Charge(now time.Time, a Allowance, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.paid == nil {
		m.paid = map[Allowance]time.Time{}
	}
	owed := max(m.paid[a].Sub(now), 0) + time.Duration(float64(n)/float64(a.PerSecond)*float64(time.Second))
	m.paid[a] = now.Add(min(owed, mostOwed))
}
