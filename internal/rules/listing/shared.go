package listing

import (
	"iter"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// More than one stage makes findings, rejections and counts. Each keeps its own
// in these tables, under keys that sort alike, so that their pages merge.
var (
	findings   = state.Named[events.Finding]("finding")
	findingsBy = state.Named[struct{}]("finding.by") // By a prefix that [findingsUnder] gives, and key.
	rejections = state.Named[events.Rejection]("rejection")
	totals     = state.Named[Counts]("totals")
)

// Totals are the counts of all time.
type Totals struct {
	Counts
	// Forgotten is the time before which closed work is counted, and in no list.
	Forgotten time.Time `json:"forgotten,omitzero"`
	// WaitingTraces have been received, and are not among the messages yet. Only the HTTP front knows.
	WaitingTraces int `json:"waiting_traces,omitzero"`
}

// Counts are of what has been said.
type Counts struct {
	Messages    uint64 `json:"messages"`
	Duplicates  uint64 `json:"duplicates"`
	Rejected    uint64 `json:"rejected"`
	Commitments uint64 `json:"commitments"` // Live or not.
	// Clock is when the latest record was stored.
	Clock time.Time `json:"clock,omitzero"`
	// Spoken is when the latest accepted message was, which no timer or amendment moves.
	Spoken time.Time `json:"spoken,omitzero"`
}

// Plus adds a later stage's counts to the tracker's.
func (t Counts) Plus(u Counts) Counts {
	if u.Spoken.After(t.Spoken) {
		t.Spoken = u.Spoken
	}
	return Counts{t.Messages + u.Messages, t.Duplicates + u.Duplicates, t.Rejected + u.Rejected, t.Commitments + u.Commitments, t.Clock, t.Spoken}
}

// Apply keeps the facts that every stage lists in the same way.
func Apply(tx *state.Tx, f events.Fact) {
	inbox.Apply(tx, f)
	switch body := f.Body.(type) {
	case events.Transition:
		if body.State == events.StateOpen {
			count(tx, Counts{Commitments: 1})
		}
	case events.Duplicate:
		count(tx, Counts{Duplicates: 1})
	case events.Rejection:
		count(tx, Counts{Rejected: 1})
		rejections.Put(tx, RejectionKey(body), body)
	case events.Finding:
		key := FindingKey(body)
		findings.Put(tx, key, body)
		raise(tx, body)
		for _, by := range []Filter{{Channel: body.Channel, CorrelationID: body.CorrelationID}, {Channel: body.Channel}, {Agent: body.Agent}, {Kind: string(body.Kind)}} {
			if prefix := findingsUnder(by); prefix != "" {
				findingsBy.Put(tx, prefix+key, struct{}{})
			}
		}
	}
}

// Accept counts an accepted message.
func Accept(tx *state.Tx, a events.Accepted, stored time.Time) {
	count(tx, Counts{Messages: 1, Spoken: stored})
	countWord(tx, a)
}

func count(tx *state.Tx, more Counts) { totals.Update(tx, "", more.Plus) }

// findingsUnder returns the narrowest index that has all that f selects, or "" for none.
func findingsUnder(f Filter) string {
	switch {
	case f.Channel != "" && f.CorrelationID != "":
		return state.Key("r", f.Channel, f.CorrelationID, "")
	case f.Channel != "":
		return state.Key("c", f.Channel, "")
	case f.Agent != "":
		return state.Key("a", f.Agent, "")
	case f.Kind != "":
		return state.Key("k", f.Kind, "")
	}
	return ""
}

// Count returns the stage's totals, less the clock.
func Count(tx *state.Tx) Totals {
	counts, _ := totals.Get(tx, "")
	return Totals{Counts: counts, Forgotten: terms.HorizonOf(tx, 0).Before}
}

// FindingKey orders findings by time.
func FindingKey(f events.Finding) string { return TimeKey(f.Time) + f.ID }

// RejectionKey orders rejections by time.
func RejectionKey(r events.Rejection) string { return TimeKey(r.Time) + r.Stream + state.Num(r.Seq) }

// TimeKey spells a time so that keys sort as the times do, in any year.
func TimeKey(t time.Time) string {
	return state.Num(uint64(t.Unix())^1<<63) + state.Num(uint64(t.Nanosecond()))[8:]
}

// NeedsAttention is the filter's state for findings that are neither settled nor acknowledged.
const NeedsAttention = "attention"

// Findings returns a page of the stage's findings.
func Findings(tx *state.Tx, f Filter) Page[events.Finding] {
	r := state.Range{Prefix: findingsUnder(f), After: f.seekTime().After, Reverse: f.Newest}
	rows := findings.Scan(tx, r)
	if r.Prefix != "" {
		rows = Lookup(findingsBy.Scan(tx, r), state.Name, func(key string) (events.Finding, bool) { return findings.Get(tx, key) })
	}
	page := Take(untilPast(rows, f), f, func(v events.Finding) bool {
		return (Allows(f.Agent, v.Agent) || f.Agent == v.HeldAgainst) && Allows(f.Kind, v.Kind) && f.During(v.Time) && (f.State != NeedsAttention || IsOpen(tx, v.ID))
	})
	for i, v := range page.Rows {
		page.Rows[i] = withSettled(tx, v)
	}
	return page
}

// FindingsByID returns the stage's findings with those ids, and a zero one for an id that has none.
func FindingsByID(tx *state.Tx, ids []string) []events.Finding {
	found := make([]events.Finding, len(ids))
	for i, id := range ids {
		c, open := concerns.Get(tx, id)
		if !open {
			past, _ := pastConcerns.Get(tx, id)
			c = past.Concern
		}
		f, _ := findings.Get(tx, FindingKey(events.Finding{ID: id, Time: c.Time}))
		found[i] = withSettled(tx, f)
	}
	return found
}

// Rejections returns a page of the stage's rejections.
func Rejections(tx *state.Tx, f Filter) Page[events.Rejection] {
	rows := rejections.Scan(tx, state.Range{After: f.seekTime().After, Reverse: f.Newest})
	return Take(untilPast(rows, f), f, func(v events.Rejection) bool {
		return Allows(f.Agent, v.Agent) && Allows(f.Channel, v.Channel) && f.During(v.Time)
	})
}

// seekTime starts a first page at the edge of f's span, for rows keyed by time.
func (f Filter) seekTime() Filter {
	edge := f.Since
	if f.Newest {
		edge = f.Until
	}
	if f.After == "" && !edge.IsZero() {
		f.After = TimeKey(edge)
	}
	return f
}

// untilPast ends rows that are keyed by time at the far edge of f's span.
func untilPast[V any](rows iter.Seq2[string, V], f Filter) iter.Seq2[string, V] {
	since, until := TimeKey(f.Since), TimeKey(f.Until)
	return While(rows, func(key string) bool {
		if f.Newest {
			return f.Since.IsZero() || key >= since
		}
		return f.Until.IsZero() || key < until
	})
}
