package calls

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/gate"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

const (
	// gateTime is how soon a call that had a task withheld from it looks again.
	gateTime = 250 * time.Millisecond
	// maxNamed bounds the agents that a task's reason for waiting names.
	maxNamed = 3
)

func (s *server) pool(target string) gate.Pool {
	if p, ok := s.pools[target]; ok {
		return p
	}
	return gate.DefaultPool()
}

// refusal says why an agent with that record is not offered c, or returns "".
func (s *server) refusal(tx *state.Tx, c events.Commitment, r trust.Record) string {
	taken := c
	taken.Obligor = r.Agent
	checked := c.Kind == events.WordCommand && (c.Verifiable || c.Expects && terms.Rules(tx, 0) == events.Rules1 || len(checksFor(tx, taken)) > 0)
	return s.pool(c.Pool).Refusal(c, gate.Candidate{Record: r, LastTurn: commitment.LastTurnOf(tx, c.Pool, r.Agent), Checked: checked}, time.Now())
}

// records gives the attestor little time, since tasks that ask for no trust wait meanwhile.
func (s *server) records(ctx context.Context, agents ...string) ([]trust.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, laterStageTime)
	defer cancel()
	return s.services.TrustRecords(ctx, agents, "")
}

// An applicant is an agent during one look for work. Its trust is asked for only
// if a task needs it.
type applicant struct {
	*server
	name      string
	unsettled bool           // Its trust is not to be asked for, as when that may be about to change, and a task that needs it ends the look.
	answering uint64         // The task that it is replying to, which is on offer if its lease has run out.
	asked     bool           // The attestor has been asked for its trust.
	record    []trust.Record // Its answer, if it gave one.
	mustAsk   bool           // A task needs that, and it has not been asked.
	withheld  bool           // It did not qualify for some task.
}

func (s *server) applicant(agent string) *applicant { return &applicant{server: s, name: agent} }

// peek reads the tracker's draft. The tracker must not wait for the attestor, so if read
// finds that it needs the agent's trust, it is called again once that has been asked for.
func (a *applicant) peek(ctx context.Context, read func(*state.Tx)) error {
	if err := a.tracker.Peek(ctx, read); err != nil || !a.mustAsk || a.unsettled {
		return err
	}
	if own, err := a.records(ctx, a.name); err == nil {
		a.record = own
	}
	a.asked, a.mustAsk = true, false
	return a.tracker.Peek(ctx, read)
}

// qualifies reports whether the agent may be offered c. While its trust cannot be known, it may not.
func (a *applicant) qualifies(tx *state.Tx, c events.Commitment) bool {
	if a.pool(c.Pool).Level(c) == 0 {
		return true
	}
	if !a.asked {
		a.mustAsk = true
		return false
	}
	ok := len(a.record) > 0 && a.refusal(tx, c, a.record[0]) == ""
	a.withheld = a.withheld || !ok
	return ok
}

func (s *server) addWaitingOn(ctx context.Context, c *events.Commitment) error {
	if c.State != events.StateOpen {
		return nil
	}
	why, err := s.waitingOn(ctx, []uint64{c.ID})
	c.WaitingOn = why[c.ID]
	return err
}

// waitingOn says why each of some commitments is offered to nobody, where trust or a suspension is the cause.
func (s *server) waitingOn(ctx context.Context, ids []uint64) (map[uint64]string, error) {
	return store.View(s.store, func(tx *state.Tx) map[uint64]string {
		why, members := map[uint64]string{}, map[string]func() ([]trust.Record, error){}
		for _, c := range commitment.ByID(tx, ids) {
			if members[c.Pool] == nil {
				members[c.Pool] = sync.OnceValues(func() ([]trust.Record, error) { return s.records(ctx, s.presence.in(c.Pool)...) })
			}
			if obstacle := s.obstacle(tx, c, members[c.Pool]); obstacle != "" {
				why[c.ID] = obstacle
			}
		}
		return why
	})
}

func (s *server) obstacle(tx *state.Tx, c events.Commitment, members func() ([]trust.Record, error)) string {
	if c.State != events.StateOpen {
		return ""
	}
	if commitment.IsSuspended(tx, c.Obligor) {
		return fmt.Sprintf("It waits for %s, who is suspended and so is not offered it. Reassign or cancel it, or its stall or expiry will name %[1]s.", c.Obligor)
	}
	level := s.pool(c.Pool).Level(c)
	if level == 0 {
		return s.allSuspended(tx, c)
	}
	waits := fmt.Sprintf("It waits for an agent with a trust of %g", level)
	if warning := gate.Unreachable(level, terms.Settings(tx, 0).Confidence); warning != "" {
		return waits + ", and " + warning + "."
	}
	records, err := members()
	if err != nil {
		return waits + ", and the attestor, which knows trust, does not answer."
	}
	slices.SortStableFunc(records, byTrust)
	var refusals []string
	for _, r := range records {
		why := s.refusal(tx, c, r)
		switch may := mayRead(tx, bus.Caller{Name: r.Agent}, 0); {
		case !may(c.Channel) || !commitment.CouldOffer(tx, c, r.Agent):
		case r.Suspended:
			refusals = append(refusals, r.Agent+" is suspended")
		case why != "":
			refusals = append(refusals, why)
		default:
			return ""
		}
	}
	if len(refusals) == 0 {
		return waits + ", and nobody who could take it is asking for work."
	}
	if more := len(refusals) - maxNamed; more > 0 {
		refusals = append(refusals[:maxNamed], fmt.Sprintf("and %d more", more))
	}
	return waits + ": " + strings.Join(refusals, "; ") + "."
}

func (s *server) allSuspended(tx *state.Tx, c events.Commitment) string {
	if c.Obligor != "" {
		return ""
	}
	members := s.presence.in(c.Pool)
	if len(members) == 0 || slices.ContainsFunc(members, func(agent string) bool { return !commitment.IsSuspended(tx, agent) }) {
		return ""
	}
	return "It waits for an agent that is not suspended."
}

// byTrust puts the best first, and people after those who are scored.
func byTrust(a, b trust.Record) int {
	rank := func(r trust.Record) float64 {
		if r.Person {
			return 0
		}
		return r.Lower()
	}
	return cmp.Compare(rank(b), rank(a))
}
