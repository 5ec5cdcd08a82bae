package server

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/semaphore"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
)

const (
	// batchesEach is one credential's share of [maxBatches].
	batchesEach = 2
	// closingFactor times its rate is how fast an agent may close things. The tracker
	// holds no true reply to the rate, but only the tracker can tell one.
	closingFactor = 16
)

// A bill is what one request would cost, by allowance.
type bill map[access.Allowance]int

// addTo counts a message of so many bytes, if a credential sends it for an agent with a
// rate. An event that could not be read has no word.
func (s *server) addTo(b bill, who principal, m events.Message, bytes int) {
	g, _ := s.Grants.Get(cmp.Or(m.Sender, who.Name))
	if who.Role == "" || g.Rate == 0 {
		return
	}
	a := access.Allowance{Name: g.Name, Of: strconv.Itoa(bus.PartitionOf(m.Channel)), PerSecond: g.Rate}
	switch m.Word {
	case events.WordDone, events.WordResponse, events.WordFailure, events.WordDecline:
		a.Of, a.PerSecond = "closing words", closingFactor*g.Rate
	case events.WordRefusal, "":
		a.Of = "outside any channel"
	}
	b[a]++
	b[access.BytesOf(g.Name)] += bytes
}

// pay is called before a request's messages are stored. It refuses them all if there
// is no room, or if a sender is over an allowance that they need.
func (s *server) pay(b bill) error {
	if err := s.Bus.CheckRoom(0); err != nil {
		return err
	}
	now := time.Now()
	for a := range b {
		if wait := s.meter.Wait(now, a); wait > 0 {
			p := api.NewProblem(http.StatusTooManyRequests, "%s is over its rate; nothing was stored, so send it again in %s", a.Name, wait.Truncate(time.Second)+time.Second)
			return retryLater{p, wait}
		}
	}
	for a, n := range b {
		s.meter.Charge(now, a, n)
	}
	return nil
}

// payForReply charges for the closing word in a call for tasks, if it has one, as if that were posted.
func (s *server) payForReply(who principal, agent string, request []byte) error {
	var call struct {
		Reply *events.TaskReply `json:"reply"`
	}
	_ = json.Unmarshal(request, &call) // Ingest refuses what cannot be read, and says why.
	if call.Reply == nil {
		return nil
	}
	b := bill{}
	s.addTo(b, who, events.Message{Sender: agent, Word: events.WordDone}, len(call.Reply.Event))
	return s.pay(b)
}

// A retryLater is a problem that passes after a time.
type retryLater struct {
	error
	after time.Duration
}

func (r retryLater) Unwrap() error { return r.error }

// holdBatch waits for room for one more batch in hand, within the share of whoever
// sends it. So uploads that stall hold up only their own sender.
func (s *server) holdBatch(ctx context.Context, who principal) (release func(), _ error) {
	own := semaphore.NewWeighted(batchesEach)
	if who.Role != "" {
		shared, _ := s.batchesOf.LoadOrStore(who.Name, own)
		own = shared.(*semaphore.Weighted)
	}
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := s.batches.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, err
	}
	return func() { s.batches.Release(1); own.Release(1) }, nil
}
