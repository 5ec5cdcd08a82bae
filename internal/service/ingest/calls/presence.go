package calls

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
)

const (
	// lingerTime is how long an agent stays present after its call would have ended.
	// A call is announced again only once half of that is used up.
	lingerTime = 10 * time.Second
	// maxPresent bounds the pools that are remembered, and the agents in each.
	maxPresent = 1000
)

// presence knows whose workers are asking for each pool's tasks. Replicas tell each
// other, and nothing is stored: after a restart, the workers ask again.
type presence struct {
	conn    *nats.Conn
	subject string

	mu    sync.Mutex
	until map[string]map[string]time.Time // By pool, and then by agent.
}

// A sighting says that an agent serves some pools for a while yet.
type sighting struct {
	Agent string          `json:"agent"`
	Pools []string        `json:"pools"`
	For   events.Duration `json:"for"`
}

func newPresence(requests *bus.Server, b *bus.Bus) *presence {
	p := &presence{conn: b.Conn, subject: b.Subject("presence"), until: map[string]map[string]time.Time{}}
	requests.Subscribe(p.subject, "", nats.DefaultSubPendingMsgsLimit, func(msg *nats.Msg) {
		var s sighting
		if json.Unmarshal(msg.Data, &s) == nil {
			p.note(s)
		}
	})
	return p
}

// announce notes that an agent is present for a time, and tells the others if that is news.
func (p *presence) announce(agent string, pools []string, lasting time.Duration) {
	if s := (sighting{agent, pools, events.Duration(lasting + lingerTime)}); p.note(s) {
		body, _ := json.Marshal(s)          // It came from JSON.
		_ = p.conn.Publish(p.subject, body) // If that fails, they hear of its next call.
	}
}

func (p *presence) note(s sighting) (news bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	until := time.Now().Add(time.Duration(s.For))
	for _, pool := range s.Pools {
		if until.Sub(p.until[pool][s.Agent]) < lingerTime/2 {
			continue
		}
		if p.until[pool] == nil && len(p.until) >= maxPresent {
			for other := range p.until {
				p.prune(other)
			}
		}
		p.prune(pool)
		if p.until[pool] == nil && len(p.until) < maxPresent {
			p.until[pool] = map[string]time.Time{}
		}
		if agents := p.until[pool]; agents != nil && (len(agents) < maxPresent || !agents[s.Agent].IsZero()) {
			agents[s.Agent], news = until, true
		}
	}
	return news
}

func (p *presence) prune(pool string) {
	now := time.Now()
	maps.DeleteFunc(p.until[pool], func(_ string, until time.Time) bool { return until.Before(now) })
	if len(p.until[pool]) == 0 {
		delete(p.until, pool)
	}
}

// in returns the agents that are present in a pool, by name.
func (p *presence) in(pool string) []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.prune(pool)
	return slices.Sorted(maps.Keys(p.until[pool]))
}
