package listing

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/inbox"
	"github.com/keepword/keepword/internal/state"
)

// More than one stage makes findings, rejections and counts. Each keeps its own
// in these tables, under keys that sort alike, so that their pages merge.
var (
	findings   = NewList[events.Finding]("finding")
	rejections = state.NewTable[events.Rejection]("rejection")
	totals     = state.NewResidentTable[Totals]("totals")
)

// Totals count what has been said.
type Totals struct {
	Messages   uint64 `json:"messages"`
	Duplicates uint64 `json:"duplicates"`
	Rejected   uint64 `json:"rejected"`
	// Clock is when the latest record was stored.
	Clock time.Time `json:"clock,omitzero"`
}

// Plus adds a later stage's counts to the tracker's.
func (t Totals) Plus(u Totals) Totals {
	return Totals{t.Messages + u.Messages, t.Duplicates + u.Duplicates, t.Rejected + u.Rejected, t.Clock}
}

// Apply keeps the facts that every stage lists in the same way.
func Apply(tx *state.Tx, f events.Fact) {
	inbox.Apply(tx, f)
	switch body := f.Body.(type) {
	case events.Accepted:
		totals.Update(tx, "", func(t *Totals) { t.Messages++ })
		countWord(tx, body)
	case events.Duplicate:
		totals.Update(tx, "", func(t *Totals) { t.Duplicates++ })
	case events.Rejection:
		totals.Update(tx, "", func(t *Totals) { t.Rejected++ })
		rejections.Put(tx, RejectionKey(body), body)
	case events.Finding:
		key := FindingKey(body)
		findings.Put(tx, key, body)
		findings.Index(tx, key, body.Ref)
		findings.IndexAgent(tx, key, body.Agent)
	}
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
	return Take(findings.Candidates(tx, f.seekTime()), f, func(v events.Finding) bool {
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
