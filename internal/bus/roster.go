package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

const (
	beatEvery = 500 * time.Millisecond
	// leaseTime is how long a silent replica keeps its partitions.
	leaseTime = 3 * time.Second
)

// A Heartbeat is what a replica tells the others, on PREFIX.replicas.ROLE.
type Heartbeat struct {
	Role    string `json:"role"`
	Replica string `json:"replica"`
	Host    string `json:"host"`
	// Rules is the newest version that it knows. The first release sends none.
	Rules events.Rules `json:"rules"`
	// Archives says that it can read an archive.
	Archives bool `json:"archives,omitzero"`
	// Ready says that it has caught up, and so takes its share.
	Ready bool `json:"ready"`
	// HeldUp says why it makes no progress, if it makes none.
	HeldUp string `json:"held_up,omitzero"`
	// Hello asks the others to beat now, and Leaving gives its share up.
	Hello   bool `json:"hello,omitzero"`
	Leaving bool `json:"leaving,omitzero"`

	Owns     []int  `json:"owns"`
	Position uint64 `json:"position"` // Every input up to here is in its store.
	Marks    []Mark `json:"marks,omitempty"`
}

// A Mark says that a partition's inputs up to Done gave no output after Written.
type Mark struct {
	Partition int    `json:"partition"`
	Done      uint64 `json:"done"`
	Written   uint64 `json:"written"`
}

// A Roster shares partitions among the replicas of one role. Each works out the
// same shares from the beats that it has heard, so nothing is stored and nobody
// is in charge. For a moment two may think that they own a partition; a lease
// only saves work, and safety must come from a fence.
type Roster struct {
	// Heard is signalled when another replica beats, or the shares change.
	Heard chan struct{}

	bus    *Bus
	shares int // How many ways the partitions are split: all of them, or 1.

	mu    sync.Mutex
	self  Heartbeat
	peers map[string]peer
}

type peer struct {
	Heartbeat
	heard time.Time
}

// Roster returns this process's place in a role. With whole set, one replica
// owns every partition and the others stand by.
func (b *Bus) Roster(role string, whole bool) *Roster {
	host, _ := os.Hostname()
	r := &Roster{Heard: make(chan struct{}, 1), bus: b, shares: Partitions, peers: map[string]peer{}}
	// Names sort by age, so a newcomer does not displace the one that owns the whole.
	r.self = Heartbeat{
		Role: role, Rules: events.NewestRules, Archives: true, Replica: fmt.Sprintf("%x-%.4s", time.Now().UnixMilli(), rand.Text()),
		Host: fmt.Sprintf("%s/%d", host, os.Getpid()),
	}
	if whole {
		r.shares = 1
	}
	return r
}

// Run beats and listens until ctx is done, and then gives this replica's share up.
func (r *Roster) Run(ctx context.Context) error {
	r.bus.rosters.Store(r.self.Role, r)
	defer r.bus.rosters.CompareAndDelete(r.self.Role, r)
	sub, err := r.bus.Conn.Subscribe(r.bus.Subject("replicas", r.self.Role), r.hear)
	if err != nil {
		return fmt.Errorf("join the other replicas: %w", err)
	}
	defer sub.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	r.send(func(b *Heartbeat) { b.Hello = true })
	for tick := time.Tick(beatEvery); ; {
		select {
		case <-ctx.Done():
			r.send(func(b *Heartbeat) { b.Leaving = true })
			return nil
		case <-tick:
			r.expire()
			r.send(nil)
		}
	}
}

func (r *Roster) hear(msg *nats.Msg) {
	var b Heartbeat
	if json.Unmarshal(msg.Data, &b) != nil || b.Replica == r.self.Replica {
		return
	}
	r.mu.Lock()
	r.peers[b.Replica] = (peer{b, time.Now()})
	if b.Leaving || b.Replica == "" {
		delete(r.peers, b.Replica)
	}
	r.mu.Unlock()
	if b.Hello {
		r.send(nil)
	}
	r.signal()
}

func (r *Roster) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.peers)
	maps.DeleteFunc(r.peers, func(_ string, p peer) bool { return time.Since(p.heard) > leaseTime })
	if len(r.peers) < before {
		r.signal()
	}
}

func (r *Roster) signal() {
	select {
	case r.Heard <- struct{}{}:
	default:
	}
}

// send beats. One that is lost is made up for by the next.
func (r *Roster) send(change func(*Heartbeat)) {
	share := r.Share()
	r.mu.Lock()
	b := r.self
	r.mu.Unlock()
	for partition, owned := range share.Owns[:r.shares] {
		if owned {
			b.Owns = append(b.Owns, partition)
		}
	}
	if change != nil {
		change(&b)
	}
	if text, err := json.Marshal(b); err == nil {
		_ = r.bus.Conn.Publish(r.bus.Subject("replicas", b.Role), text)
	}
}

// Report makes this replica ready, and says how far it has come.
func (r *Roster) Report(position uint64, marks []Mark) {
	r.mu.Lock()
	tell := !r.self.Ready || len(r.peers) > 0 && !slices.Equal(marks, r.self.Marks)
	r.self.Ready, r.self.Position, r.self.Marks = true, position, marks
	r.mu.Unlock()
	if tell {
		r.send(nil)
	}
}

// HoldUp tells the others why this replica makes no progress, or with "" that it does.
func (r *Roster) HoldUp(cause string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.self.HeldUp = cause
}

// Own returns how this process stands in a role, and false if it has no part in it.
func (b *Bus) Own(role string) (Heartbeat, bool) {
	found, ok := b.rosters.Load(role)
	if !ok {
		return Heartbeat{}, false
	}
	r := found.(*Roster)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.self, true
}

// A Share is what one replica is to do.
type Share struct {
	Owns  [Partitions]bool
	Alone bool // No other replica is ready.
}

// Share returns this replica's share, which is nothing until it is ready.
func (r *Roster) Share() (s Share) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ready, place := 1, 0
	for name, p := range r.peers {
		if p.Ready {
			ready++
			if name < r.self.Replica {
				place++
			}
		}
	}
	for partition := range s.Owns {
		s.Owns[partition] = r.self.Ready && partition%r.shares%ready == place
	}
	s.Alone = ready == 1
	return s
}

// Marks returns how far the other replicas say that they have come.
func (r *Roster) Marks() (marks []Mark) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.peers {
		marks = append(marks, p.Marks...)
	}
	return slices.DeleteFunc(marks, func(m Mark) bool { return m.Partition < 0 || m.Partition >= Partitions })
}

// Heartbeats returns the latest beat of each replica that is running, by role and age.
func (b *Bus) Heartbeats(ctx context.Context) ([]Heartbeat, error) {
	sub, err := b.Conn.SubscribeSync(b.Subject("replicas", "*"))
	if err != nil {
		return nil, err
	}
	defer sub.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	listening, cancel := context.WithTimeout(ctx, 2*beatEvery)
	defer cancel()
	heard := map[string]Heartbeat{}
	for {
		msg, err := sub.NextMsgWithContext(listening)
		if err != nil {
			break
		}
		var beat Heartbeat
		if json.Unmarshal(msg.Data, &beat) == nil {
			beat.Marks, beat.Hello, beat.Rules = nil, false, max(beat.Rules, events.Rules1)
			heard[beat.Replica] = beat
		}
	}
	maps.DeleteFunc(heard, func(_ string, b Heartbeat) bool { return b.Leaving })
	return slices.SortedFunc(maps.Values(heard), func(a, b Heartbeat) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Replica, b.Replica))
	}), ctx.Err()
}
