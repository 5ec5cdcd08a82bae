package listing

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// A concern is something that needs a person's attention: a finding, or one of the
// kinds below. Each stage keeps its own until they are settled or acknowledged.
// No decision reads them.
type concern struct {
	ID         string
	Kind       events.FindingKind
	Agent      string
	Commitment uint64
	Time       time.Time
}

// The concerns that are no findings.
const (
	Failed     events.FindingKind = "failed"     // A FAILURE that no later request stands for.
	Challenged events.FindingKind = "challenged" // A challenge by someone other than the requester.
)

// A pastConcern is one that no longer needs attention.
type pastConcern struct {
	Concern      concern
	Settled      string // What settled it, as a sentence.
	Acknowledged bool
}

// All of these are by id.
var (
	concerns     = state.Named[concern]("concern")
	pastConcerns = state.Named[pastConcern]("concern.past")
	nonFindings  = state.Named[events.Finding]("concern.text")
	// foreignAcks has the acknowledged findings of other stages, which never hear of that.
	foreignAcks = state.Named[struct{}]("concern.foreign")
)

// What a [Summary] reads of the open ones.
var (
	concernsByTime = state.Named[concern]("concern.time") // By kind, time and id.
	concernCounts  = state.Named[int]("concern.count")    // By kind and agent.
	doubts         = state.Numbered[int]("concern.doubt") // How many cast doubt on each commitment.
	inDoubt        = state.Named[int]("concern.doubted")  // How many rows that has.
)

func (c concern) timeKey() string {
	// Among those of one time, the length puts ids in order of their numbers.
	return state.Key(string(c.Kind), TimeKey(c.Time)+state.Num(uint64(len(c.ID)))[14:]+c.ID)
}

func raise(tx *state.Tx, f events.Finding) {
	if !IsOpen(tx, f.ID) {
		concern{f.ID, f.Kind, f.Agent, f.Commitment, f.Time}.open(tx)
	}
}

func (c concern) open(tx *state.Tx) {
	concerns.Put(tx, c.ID, c)
	concernsByTime.Put(tx, c.timeKey(), c)
	c.count(tx, 1)
}

func (c concern) close(tx *state.Tx) {
	concerns.Delete(tx, c.ID)
	concernsByTime.Delete(tx, c.timeKey())
	c.count(tx, -1)
}

func (c concern) count(tx *state.Tx, step int) {
	if concernCounts.IsOmitted(tx) {
		return
	}
	addTo(tx, concernCounts, state.Key(string(c.Kind), c.Agent), step)
	if CastsDoubt(c.Kind) && addTo(tx, doubts, c.Commitment, step) == max(step, 0) { // It is the first, or was the last.
		addTo(tx, inDoubt, "", step)
	}
}

// addTo returns a count after a step. One of 0 has no row.
func addTo[K comparable](tx *state.Tx, counts state.Table[K, int], key K, step int) int {
	n, _ := counts.Get(tx, key)
	if n += step; n == 0 {
		counts.Delete(tx, key)
	} else {
		counts.Put(tx, key, n)
	}
	return n
}

// Raise opens a concern that is no finding, though it is told as one.
func Raise(tx *state.Tx, f events.Finding) {
	raise(tx, f)
	nonFindings.Put(tx, f.ID, f)
}

// CountAgainst has an open finding count against another agent than it names, or for "" against none.
func CountAgainst(tx *state.Tx, id, agent string) {
	if c, open := concerns.Get(tx, id); open && c.Agent != agent {
		c.close(tx)
		c.Agent = agent
		c.open(tx)
		if agent != "" {
			key := FindingKey(events.Finding{ID: id, Time: c.Time})
			findingsBy.Put(tx, findingsUnder(Filter{Agent: agent})+key, struct{}{})
			findings.Update(tx, key, func(f events.Finding) events.Finding {
				f.HeldAgainst = agent
				return f
			})
		}
	}
}

// IsOpen reports whether the concern with that id needs attention.
func IsOpen(tx *state.Tx, id string) bool { return concerns.Has(tx, id) }

// Settle says what has made a concern needless, if there is one with that id.
func Settle(tx *state.Tx, id, how string) {
	if past, ok := retire(tx, id); ok {
		past.Settled = how
		pastConcerns.Put(tx, id, past)
	}
}

// Reopen undoes [Settle].
func Reopen(tx *state.Tx, id string) {
	switch past, ok := pastConcerns.Get(tx, id); {
	case past.Acknowledged:
		Settle(tx, id, "")
	case ok:
		pastConcerns.Delete(tx, id)
		past.Concern.open(tx)
	}
}

// Acknowledge sets aside a finding of any stage, for good.
func Acknowledge(tx *state.Tx, id string) {
	past, own := retire(tx, id)
	if !own {
		foreignAcks.Put(tx, id, struct{}{})
		return
	}
	past.Acknowledged = true
	pastConcerns.Put(tx, id, past)
}

// retire takes a concern out of the open ones, and returns what is kept of it.
func retire(tx *state.Tx, id string) (_ pastConcern, exists bool) {
	c, open := concerns.Get(tx, id)
	if !open {
		return pastConcerns.Get(tx, id)
	}
	c.close(tx)
	return pastConcern{Concern: c}, true
}

func withSettled(tx *state.Tx, f events.Finding) events.Finding {
	past, _ := pastConcerns.Get(tx, f.ID)
	f.Settled = past.Settled
	return f
}
