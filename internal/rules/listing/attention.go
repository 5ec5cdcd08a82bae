package listing

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// maxTalliedAgents bounds the agents that a summary counts one by one.
const maxTalliedAgents = 1000

// A Summary counts every open concern in a window, and has the newest of each kind.
type Summary struct {
	Kinds map[events.FindingKind]Group `json:"kinds"`
	// InDoubt counts the DONEs that have a concern, each once.
	InDoubt int `json:"in_doubt"`
	// AgentsCut says that some agents are missing from the groups' counts by agent.
	AgentsCut bool `json:"agents_cut,omitzero"`
	// Handover is what the tracker's summary has for the later stages.
	Handover Handover `json:"handover,omitzero"`
}

// A Group is the open concerns of one kind.
type Group struct {
	Count   int              `json:"count"`
	ByAgent map[string]int   `json:"by_agent"`
	Newest  []events.Finding `json:"newest"`
}

// A Handover is what only the tracker knows of another stage's concerns.
type Handover struct {
	Acknowledged idSet    `json:"acknowledged,omitempty"`
	InDoubt      []uint64 `json:"in_doubt,omitempty"` // The commitments that it has counted.
}

// A SummaryQuery takes the window, kind and agent from its filter, and the size of each group's Newest from the limit.
type SummaryQuery struct {
	Filter
	// The tracker is asked first, for the Handover that the others are given.
	First    bool     `json:"first,omitzero"`
	Handover Handover `json:"handover,omitzero"`
}

// CastsDoubt reports whether a concern of that kind speaks against a DONE.
func CastsDoubt(kind events.FindingKind) bool {
	return kind == events.FindingFalseDone || kind == Challenged || kind == events.FindingUnverified || kind == events.FindingUnfinishedSubtask
}

// Summarise answers q for one stage. It costs what is in the window, or with none,
// what has been acknowledged.
func Summarise(tx *state.Tx, q SummaryQuery) Summary {
	s, acknowledged := Summary{Kinds: map[events.FindingKind]Group{}}, q.Handover.Acknowledged.members()
	for key, n := range concernCounts.Scan(tx, state.Range{}) {
		if kind, agent, _ := strings.Cut(key, state.Key("", "")); Allows(q.Kind, kind) && Allows(q.Agent, agent) {
			s.count(events.FindingKind(kind), agent, n)
		}
	}
	var doubted []uint64
	if q.Since.IsZero() && q.Until.IsZero() && q.Kind+q.Agent == "" {
		doubted = s.discount(tx, q, acknowledged)
	} else {
		doubted = s.recount(tx, q, acknowledged)
	}
	if q.First {
		s.Handover = Handover{acknowledgedElsewhere(tx), doubted}
	}
	for kind, g := range s.Kinds {
		for c := range openOfKind(tx, kind, q.Filter, acknowledged) {
			if len(g.Newest) == q.Limit {
				break
			}
			f, isFinding := findings.Get(tx, FindingKey(events.Finding{ID: c.ID, Time: c.Time}))
			if !isFinding {
				f, _ = nonFindings.Get(tx, c.ID)
			}
			g.Newest = append(g.Newest, f)
		}
		s.Kinds[kind] = g
	}
	return s
}

// openOfKind yields those that f selects, the newest first.
func openOfKind(tx *state.Tx, kind events.FindingKind, f Filter, acknowledged map[string]bool) iter.Seq[concern] {
	f.Newest, f.After = true, ""
	rows := concernsByTime.Scan(tx, state.Range{Prefix: state.Key(string(kind), ""), After: f.seekTime().After, Reverse: true})
	return func(yield func(concern) bool) {
		for _, c := range untilPast(rows, f) {
			if !acknowledged[c.ID] && Allows(f.Agent, c.Agent) && !yield(c) {
				return
			}
		}
	}
}

// discount takes from the running counts what is acknowledged or counted elsewhere.
// For the first stage it returns the commitments in doubt.
func (s *Summary) discount(tx *state.Tx, q SummaryQuery, acknowledged map[string]bool) (doubted []uint64) {
	lifted := map[uint64]int{} // How many of each commitment's doubts are not to be counted here.
	for id := range acknowledged {
		if c, open := concerns.Get(tx, id); open {
			if s.count(c.Kind, c.Agent, -1); CastsDoubt(c.Kind) {
				lifted[c.Commitment]++
			}
		}
	}
	for _, id := range q.Handover.InDoubt {
		lifted[id] = math.MaxInt
	}
	s.InDoubt, _ = inDoubt.Get(tx, "")
	for id, n := range lifted {
		if all, ok := doubts.Get(tx, id); ok && n >= all {
			s.InDoubt--
		}
	}
	if q.First {
		for key := range doubts.Scan(tx, state.Range{}) {
			doubted = append(doubted, state.ParseNum(key))
		}
	}
	return doubted
}

// recount counts one by one what q selects, and returns the commitments in doubt.
func (s *Summary) recount(tx *state.Tx, q SummaryQuery, acknowledged map[string]bool) []uint64 {
	kinds, doubted := s.Kinds, map[uint64]bool{}
	*s = Summary{Kinds: map[events.FindingKind]Group{}}
	for kind := range kinds {
		for c := range openOfKind(tx, kind, q.Filter, acknowledged) {
			if s.count(kind, c.Agent, 1); CastsDoubt(kind) {
				doubted[c.Commitment] = true
			}
		}
	}
	for _, id := range q.Handover.InDoubt {
		delete(doubted, id)
	}
	s.InDoubt = len(doubted)
	return slices.Sorted(maps.Keys(doubted))
}

// count leaves no group or agent with a count of 0.
func (s *Summary) count(kind events.FindingKind, agent string, n int) {
	g := s.Kinds[kind]
	if g.ByAgent == nil {
		g.ByAgent = map[string]int{}
	}
	switch had := g.ByAgent[agent]; {
	case had+n <= 0:
		delete(g.ByAgent, agent)
	case had > 0 || len(g.ByAgent) < maxTalliedAgents:
		g.ByAgent[agent] += n
	default:
		s.AgentsCut = true
	}
	g.Count += n
	if s.Kinds[kind] = g; g.Count == 0 {
		delete(s.Kinds, kind)
	}
}

func newestFirst(a, b events.Finding) int {
	return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(len(b.ID), len(a.ID)), strings.Compare(b.ID, a.ID))
}

// Add adds a later stage's summary, and keeps the newest of each kind up to a limit.
func (s *Summary) Add(other Summary, limit int) {
	s.InDoubt, s.AgentsCut = s.InDoubt+other.InDoubt, s.AgentsCut || other.AgentsCut
	for kind, more := range other.Kinds {
		g := s.Kinds[kind]
		for agent, n := range g.ByAgent {
			more.ByAgent[agent] += n
		}
		newest := slices.SortedFunc(slices.Values(slices.Concat(g.Newest, more.Newest)), newestFirst)
		s.Kinds[kind] = Group{g.Count + more.Count, more.ByAgent, newest[:min(len(newest), limit)]}
	}
}

// An idSet holds findings' ids in a few bytes each, so that some 300,000 fit one request.
// Each is a prefix and a number, and a prefix has the gaps between its numbers.
type idSet map[string][]uint64

func acknowledgedElsewhere(tx *state.Tx) idSet {
	set := idSet{}
	for id := range foreignAcks.Scan(tx, state.Range{}) {
		prefix := strings.TrimRight(id, "0123456789")
		n, _ := strconv.ParseUint(id[len(prefix):], 10, 64)
		set[prefix] = append(set[prefix], n)
	}
	for _, numbers := range set {
		slices.Sort(numbers)
		for i := len(numbers) - 1; i > 0; i-- {
			numbers[i] -= numbers[i-1]
		}
	}
	return set
}

func (s idSet) members() map[string]bool {
	ids := map[string]bool{}
	for prefix, gaps := range s {
		var n uint64
		for _, gap := range gaps {
			n += gap
			ids[prefix+strconv.FormatUint(n, 10)] = true
		}
	}
	return ids
}
