package commitment_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// A floor is a tracker whose workers bid from whatever state they last saw.
type floor struct {
	*testing.T
	tx  *state.Tx
	seq uint64
	now time.Time
}

// offers returns the live commitments that an agent could claim.
func offers(tx *state.Tx, agent string, now time.Time) (all []events.Commitment) {
	for id := range commitment.LiveIDs(tx) {
		if c, ok := commitment.Offer(tx, id, agent, now); ok {
			all = append(all, c)
		}
	}
	return all
}

func newFloor(t *testing.T) *floor {
	f := &floor{T: t, tx: state.New(nil), now: time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)}
	f.say("planner", events.WordCommand, "role:repairs")
	return f
}

func (f *floor) say(sender string, word events.Word, target string) {
	f.store(&events.Message{ID: strconv.FormatUint(f.seq, 10), Word: word, Sender: sender, Channel: "shop", CorrelationID: "j", Target: target, Content: "text"})
}

func (f *floor) store(messages ...*events.Message) {
	for _, m := range messages {
		f.seq++
		for _, fact := range commitment.Decide(f.tx, terms.Input{Seq: f.seq, Time: f.now, Message: m}) {
			commitment.Deliver(f.tx, fact)
			commitment.Apply(f.tx, 0, fact)
		}
	}
}

func (f *floor) bid(agent, worker string) *events.Message {
	return commitment.Bid(f.tx, agent, events.ClaimRequest{Commitment: 1, Worker: worker}, f.now)
}

func (f *floor) wantHolder(want string) {
	f.Helper()
	for _, worker := range []string{"a", "b", "c"} {
		if got := commitment.Holds(f.tx, "welder", events.ClaimRequest{Commitment: 1, Worker: worker}); got != (worker == want) {
			f.Errorf("worker %s holds it: %t; want only %q to", worker, got, want)
		}
	}
}

func (f *floor) wantOffers(agent string, want int) {
	f.Helper()
	if got := offers(f.tx, agent, f.now); len(got) != want {
		f.Errorf("%s is offered %v, want %d", agent, got, want)
	}
}

func TestOfBidsThatRaceOneWins(t *testing.T) {
	f := newFloor(t)
	first := f.bid("welder", "a")
	f.store(first, f.bid("welder", "b"), f.bid("smith", "a"), first)
	f.wantHolder("a")
	f.wantOffers("welder", 0)
	if f.bid("welder", "b") != nil || f.bid("smith", "c") != nil {
		t.Error("a task that is held can be bid for")
	}

	// A worker that was only paused renews just too late.
	f.now = f.now.Add(events.DefaultLease)
	f.wantOffers("welder", 1)
	f.wantOffers("smith", 0)
	f.store(f.bid("welder", "b"), f.bid("welder", "a"), f.bid("welder", "c"))
	f.wantHolder("b")

	// Its own plain STATUS does not cost a worker its claim.
	f.say("welder", events.WordStatus, "")
	f.store(f.bid("welder", "b"))
	f.wantHolder("b")

	f.say("planner", events.WordCancel, "")
	f.wantHolder("")
	f.now = f.now.Add(time.Hour)
	f.wantOffers("welder", 0)
}

func TestAPoolsTaskIsNotOfferedToThoseWhoPassedOnIt(t *testing.T) {
	f := newFloor(t)
	f.wantOffers("planner", 0)
	f.say("smith", events.WordDecline, "")
	f.wantOffers("smith", 0)
	f.wantOffers("welder", 1)
	f.say("welder", events.WordHandoff, "role:repairs")
	f.wantOffers("welder", 0)
	f.wantOffers("fitter", 1)
}

func TestStandingsAreThoseOfTheLiveCommitments(t *testing.T) {
	f := newFloor(t)
	f.say("welder", events.WordStatus, "")
	for n := range 300 {
		m := events.Message{ID: strconv.Itoa(n), Word: events.WordCommand, Sender: "planner", Channel: "yard", CorrelationID: strconv.Itoa(n), Target: "welder"}
		f.store(&m)
		if n%100 > 5 || n%2 == 1 { // Some are left open near each other, and some far apart.
			m.Word, m.Sender, m.Target = events.WordDone, "welder", ""
			f.store(&m)
		}
	}
	var ids []uint64
	for id, got := range commitment.Standings(f.tx) {
		ids = append(ids, id)
		if want := commitment.StandingOf(f.tx, id); got != want {
			t.Errorf("commitment %d stands as %+v, want %+v", id, got, want)
		}
	}
	if want := slices.Collect(commitment.LiveIDs(f.tx)); len(want) != 10 || !slices.Equal(ids, want) {
		t.Errorf("the standings are of %v, want %v", ids, want)
	}
}
