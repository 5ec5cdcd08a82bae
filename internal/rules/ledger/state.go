package ledger

import (
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/refusal"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// pageBytes bounds the text in one page of records.
const pageBytes = 4 << 20

var (
	heads      = state.Named[Head]("head")            // By agent.
	records    = state.Named[refusal.Record]("entry") // By agent and index.
	unscrubbed = state.Numbered[uint64]("stain")      // By sequence in LEDGER, under the name that is stored.
)

// A Head is where an agent's chain ends.
type Head struct {
	Agent    string `json:"agent"`
	Entries  uint64 `json:"entries"`
	Withheld uint64 `json:"withheld"` // Holdouts and derived entries.
	Hash     string `json:"head,omitzero"`
}

// Apply changes the state by one of the ledger's own facts.
func Apply(tx *state.Tx, _ int, f events.Fact) {
	terms.Apply(tx, 0, f.Body)
	listing.Apply(tx, f)
	switch body := f.Body.(type) {
	case events.Accepted:
		listing.Accept(tx, body, f.Time)
		dedupe.Apply(tx, body, f.Cause.Seq)
	case events.Showing:
		applyShowing(tx, body)
	case events.IdentityVerdict:
		applyVerdict(tx, f.Cause.Seq, body)
	case events.LedgerEntry:
		record := refusal.Record{Holdout: body.Holdout, Derived: body.Derived, Redacted: body.Redacted}
		// An entry that cannot be read stays empty, and fails its chain's verification.
		_ = record.Entry.UnmarshalJSON(body.Entry)
		put(tx, body.Agent, body.Index, record)
	case events.Redaction:
		if body.Link != nil && Erase(tx, *body.Link) {
			unscrubbed.Put(tx, body.Seq, body.Seq)
		}
	}
}

// put stores a record that the ledger did not have.
func put(tx *state.Tx, agent string, index uint64, r refusal.Record) {
	records.Put(tx, state.Key(agent, state.Num(index)), r)
	head := HeadOf(tx, agent)
	if index >= head.Entries {
		head.Entries, head.Hash = index+1, r.Entry.Hash
	}
	if r.Holdout || r.Derived {
		head.Withheld++
	}
	heads.Put(tx, agent, head)
}

// Erase leaves only the link of an entry, and reports whether the text was here.
// In a rebuild it was not, and the link fills the gap.
func Erase(tx *state.Tx, l events.Link) (hadText bool) {
	erased := refusal.Erased(l.PrevHash, l.Hash)
	erased.Holdout, erased.Derived = l.Holdout, l.Derived
	held, ok := recordAt(tx, l.Agent, l.Index)
	if !ok {
		put(tx, l.Agent, l.Index, erased)
		return false
	}
	records.Put(tx, state.Key(l.Agent, state.Num(l.Index)), erased)
	return !held.Redacted
}

// Unscrubbed returns the sequences in LEDGER of redacted entries whose text this
// store once held. Overwriting a row does not take it out of the store's files.
func Unscrubbed(tx *state.Tx) []uint64 { return unscrubbed.Values(tx, state.Range{}) }

// HeadOf returns where an agent's chain ends, also if it has no entries.
func HeadOf(tx *state.Tx, agent string) Head {
	if head, ok := heads.Get(tx, agent); ok {
		return head
	}
	return Head{Agent: agent, Hash: refusal.Genesis}
}

// Heads returns a page of the agents that have a ledger, by name.
func Heads(tx *state.Tx, f listing.Filter) listing.Page[Head] {
	return listing.Take(heads.Scan(tx, state.Range{After: f.After}), f, nil)
}

// AllHeads returns every agent that has a ledger, by name.
func AllHeads(tx *state.Tx) []Head { return heads.Values(tx, state.Range{}) }

func recordAt(tx *state.Tx, agent string, index uint64) (refusal.Record, bool) {
	return records.Get(tx, state.Key(agent, state.Num(index)))
}

// A Span asks for an agent's records from an index on.
type Span struct {
	Agent string `json:"agent"`
	From  uint64 `json:"from"`
}

// Read returns the first records of a span, holdouts included: at least one, if there is any.
func Read(tx *state.Tx, s Span) (page []refusal.Record) {
	keys := state.Range{Prefix: state.Key(s.Agent, "")}
	if s.From > 0 {
		keys.After = state.Num(s.From - 1)
	}
	size := 0
	for _, r := range records.Scan(tx, keys) {
		page = append(page, r)
		size += len(r.Entry.Situation) + len(r.Entry.Reason) + len(r.Entry.Refused)*len(r.Entry.Options)
		if size >= pageBytes || len(page) == listing.MaxLimit {
			break
		}
	}
	return page
}
