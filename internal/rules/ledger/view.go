package ledger

import (
	"slices"
	"time"

	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/state"
)

// A View asks for a page of the entries of Filter.Agent.
type View struct {
	listing.Filter
	Full bool `json:"full,omitzero"` // Show withheld entries too. It is for the operator only.
	// Public leaves out the entries whose text is not shown, and those outside the window.
	Public bool `json:"public,omitzero"`
}

// A Row is an entry as its reader may see it. Of a withheld entry the public
// sees what an export's link gives: its place and its hash.
type Row struct {
	Index    uint64  `json:"index"` // From 0.
	Hash     string  `json:"entry_hash"`
	Withheld bool    `json:"withheld"`
	Redacted bool    `json:"redacted,omitzero"`
	Detail   *Detail `json:"entry,omitzero"`
}

// Detail is what an entry says.
type Detail struct {
	refusal.Content
	ID      string    `json:"entry_id"`
	Time    time.Time `json:"time"`
	Holdout bool      `json:"holdout,omitzero"`
	Derived bool      `json:"derived,omitzero"`
	Shown   int       `json:"shown,omitzero"` // How often a holdout has been a probe.
}

// Rows returns a page of an agent's entries.
func Rows(tx *state.Tx, v View) listing.Page[Row] {
	stored := records.Scan(tx, state.Range{Prefix: state.Key(v.Agent, ""), After: v.After, Reverse: v.Newest})
	return listing.TakeLarge(listing.Map(stored, func(key string, r refusal.Record) Row {
		row := Row{Index: state.ParseNum(key), Hash: r.Entry.Hash, Withheld: r.Withheld(), Redacted: r.Redacted}
		if (v.Full || !row.Withheld) && !r.Redacted {
			row.Detail = &Detail{Content: r.Entry.Content, ID: r.Entry.ID, Time: r.Entry.Time(), Holdout: r.Holdout, Derived: r.Derived}
			row.Detail.Shown, _ = showings.Get(tx, state.Key(v.Agent, row.Hash))
		}
		return row
	}), v.Filter, func(r Row) bool { return !v.Public || r.Detail != nil && v.During(r.Detail.Time) }, Row.size)
}

func (r Row) size() (bytes int) {
	if d := r.Detail; d != nil {
		for _, text := range slices.Concat([]string{d.Situation, d.Refused, d.Reason}, d.Options, d.Tags) {
			bytes += len(text)
		}
	}
	return bytes
}
