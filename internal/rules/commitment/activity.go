package commitment

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// spoken has when each of an agent's accepted messages was stored.
var spoken = state.NewSeries[time.Time]("spoken", state.Name[string])

// noteSpoken leaves out the renewals of a claim, which say nothing.
func noteSpoken(tx *state.Tx, f events.Fact, a events.Accepted) {
	if b, claims := parseBid(a.MessageID); !claims || b.previous == 0 {
		spoken.Add(tx, a.Sender, f.Cause.Seq, f.Time)
	}
}

// Said is one message of an agent's. The tracker knows only where and when it was
// stored; the rest is read from the stream for whoever asks.
type Said struct {
	Seq  uint64      `json:"seq"`
	Time time.Time   `json:"time"`
	Word events.Word `json:"word,omitzero"` // Empty if it was redacted.
	events.Ref
	Target   string `json:"target,omitzero"`
	Inferred bool   `json:"inferred,omitzero"`
	Content  string `json:"content"` // The start of its text.
}

// Activity returns a page of what the filter's agent has said in channels.
func Activity(tx *state.Tx, f listing.Filter) listing.Page[Said] {
	rows := func(yield func(string, Said) bool) {
		for seq, at := range spoken.Scan(tx, f.Agent, state.ParseNum(f.After), f.Newest) {
			if !yield(state.Num(seq), Said{Seq: seq, Time: at}) {
				return
			}
		}
	}
	return listing.Take(rows, f, func(s Said) bool { return f.During(s.Time) })
}
