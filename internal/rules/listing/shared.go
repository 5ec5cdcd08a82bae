package listing

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/inbox"
	"github.com/keepword/keepword/internal/state"
)

// More than one stage makes findings, rejections and counts. Each keeps its own
// in these tables, under keys that sort alike, so that their pages merge.
var (
	findings   = state.Named[events.Finding]("finding")
	findingsBy = state.Named[struct{}]("finding.by") // By a prefix that [findingsUnder] gives, and key.
	rejections = state.Named[events.Rejection]("rejection")
	totals     = state.Named[Totals]("totals")
)

// Totals count what has been said.
type Totals struct {
	Messages    uint64 `json:"messages"`
	Duplicates  uint64 `json:"duplicates"`
	Rejected    uint64 `json:"rejected"`
	Commitments uint64 `json:"commitments"` // Live or not.
	// Clock is when the latest record was stored.
	Clock time.Time `json:"clock,omitzero"`
}

// Plus adds a later stage's counts to the tracker's.
func (t Totals) Plus(u Totals) Totals {
	return Totals{t.Messages + u.Messages, t.Duplicates + u.Duplicates, t.Rejected + u.Rejected, t.Commitments + u.Commitments, t.Clock}
}

// Apply keeps the facts that every stage lists in the same way.
func Apply(tx *state.Tx, f events.Fact) {
	inbox.Apply(tx, f)
	switch body := f.Body.(type) {
	case events.Transition:
		if body.State == events.StateOpen {
			count(tx, Totals{Commitments: 1})
		}
	case events.Duplicate:
		count(tx, Totals{Duplicates: 1})
	case events.Rejection:
		count(tx, Totals{Rejected: 1})
		rejections.Put(tx, RejectionKey(body), body)
	case events.Finding:
		key := FindingKey(body)
		findings.Put(tx, key, body)
		for _, by := range []Filter{{Channel: body.Channel, CorrelationID: body.CorrelationID}, {Channel: body.Channel}, {Agent: body.Agent}} {
			if prefix := findingsUnder(by); prefix != "" {
				findingsBy.Put(tx, prefix+key, struct{}{})
			}
		}
	}
}

// Accept counts an accepted message.
func Accept(tx *state.Tx, a events.Accepted) {
	count(tx, Totals{Messages: 1})
	countWord(tx, a)
}

func count(tx *state.Tx, more Totals) { totals.Update(tx, "", more.Plus) }

// findingsUnder returns the narrowest index that has all that f selects, or "" for none.
func findingsUnder(f Filter) string {
	switch {
	case f.Channel != "" && f.CorrelationID != "":
		return state.Key("r", f.Channel, f.CorrelationID, "")
	case f.Channel != "":
		return state.Key("c", f.Channel, "")
	case f.Agent != "":
		return state.Key("a", f.Agent, "")
	}
	return ""
}

// Count returns the stage's totals, less the clock.
func Count(tx *state.Tx) Totals {
	t, _ := totals.Get(tx, "")
	return t
}

// FindingKey orders findings by time.
func FindingKey(f events.Finding) string { return TimeKey(f.Time) + f.ID }

// RejectionKey orders rejections by time.
func RejectionKey(r events.Rejection) string { return TimeKey(r.Time) + r.Stream + state.Num(r.Seq) }

// TimeKey spells a time so that keys sort as the times do, in any year.
func TimeKey(t time.Time) string {
	return state.Num(uint64(t.Unix())^1<<63) + state.Num(uint64(t.Nanosecond()))[8:]
}

// Findings returns a page of the stage's findings.
func Findings(tx *state.Tx, f Filter) Page[events.Finding] {
	r := state.Range{Prefix: findingsUnder(f), After: f.seekTime().After, Reverse: f.Newest}
	rows := findings.Scan(tx, r)
	if r.Prefix != "" {
		rows = Lookup(findingsBy.Scan(tx, r), state.Name, func(key string) (events.Finding, bool) { return findings.Get(tx, key) })
	}
	return Take(rows, f, func(v events.Finding) bool {
		return Allows(f.Agent, v.Agent) && Allows(f.Kind, v.Kind) && f.During(v.Time)
	})
}

// Rejections returns a page of the stage's rejections.
func Rejections(tx *state.Tx, f Filter) Page[events.Rejection] {
	return Take(rejections.Scan(tx, state.Range{After: f.seekTime().After, Reverse: f.Newest}), f, func(v events.Rejection) bool {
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
