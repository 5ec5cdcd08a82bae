package listing

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// Findings are raised in two stages, and settled, reopened and acknowledged at random.
// The summary, with or without a window, must be what a plain list of them gives.
func TestASummaryCountsWhatIsOpen(t *testing.T) {
	const newest = 3
	start := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	kinds := []events.FindingKind{events.FindingFalseDone, events.FindingUnfinishedSubtask, events.FindingExpired}
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 1))
		stages := []*state.Tx{state.New(nil), state.New(nil)}
		var all []events.Finding
		settled, acknowledged := map[string]bool{}, map[string]bool{}
		for i := range 60 {
			kind := kinds[random.IntN(len(kinds))]
			f := events.Finding{ID: fmt.Sprint(kind, "-", i), Kind: kind, Agent: fmt.Sprint("a", random.IntN(3)), Commitment: random.Uint64N(20), Time: start.Add(time.Duration(i/4) * time.Second)}
			Apply(stages[i%2], events.Fact{Body: f})
			all = append(all, f)
			at := random.IntN(len(all))
			switch id := all[at].ID; random.IntN(5) {
			case 0:
				Settle(stages[at%2], id, "so")
				settled[id] = true
			case 1:
				Reopen(stages[at%2], id)
				settled[id] = false
			case 2:
				Acknowledge(stages[0], id)
				acknowledged[id] = true
			}
		}
		for _, f := range []Filter{{}, {Since: start.Add(3 * time.Second), Until: start.Add(9 * time.Second)}, {Agent: "a1"}} {
			want, doubted := Summary{Kinds: map[events.FindingKind]Group{}}, map[uint64]bool{}
			for i := range all {
				c := all[len(all)-1-i]
				if settled[c.ID] || acknowledged[c.ID] || !f.During(c.Time) || !Allows(f.Agent, c.Agent) {
					continue
				}
				g := want.Kinds[c.Kind]
				if g.Count++; g.Count == 1 {
					g.ByAgent = map[string]int{}
				}
				g.ByAgent[c.Agent]++
				g.Newest = append(g.Newest, c)[:min(g.Count, newest)]
				if want.Kinds[c.Kind] = g; CastsDoubt(c.Kind) {
					doubted[c.Commitment] = true
				}
			}
			want.InDoubt, f.Limit = len(doubted), newest
			got := Summarise(stages[0], SummaryQuery{Filter: f, First: true})
			got.Add(Summarise(stages[1], SummaryQuery{Filter: f, Handover: got.Handover}), newest)
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Summary{}, "Handover")); diff != "" {
				t.Fatalf("seed %d, %+v:\n%s", seed, f, diff)
			}
		}
	}
}
