package refusal

import (
	"strings"
	"time"
)

// A Record is an entry with the marks that its hash does not cover.
type Record struct {
	Entry Entry `json:"entry"`
	// Holdout keeps the entry secret, so that it can serve as a probe.
	Holdout bool `json:"holdout,omitzero"`
	// Derived says that the entry quotes a channel. It is withheld like a
	// holdout and is never a probe. Such an entry must carry [DerivedTag].
	Derived bool `json:"derived,omitzero"`
	// Redacted says that the entry's text was erased, and only its hashes remain.
	Redacted bool `json:"redacted,omitzero"`
}

// Withheld reports whether only the operator may see the entry's text, ID and time.
func (r Record) Withheld() bool { return r.Holdout || r.Derived || r.Redacted }

// Erased returns the record of an entry of which only the hashes remain.
func Erased(prevHash, hash string) Record {
	e := NewEntry(Content{}, time.Unix(0, 0), "", prevHash)
	e.Hash = hash
	return Record{Entry: e, Redacted: true}
}

// Intact reports whether the entry matches its hash, as far as can be told.
func (r Record) Intact() bool { return r.Redacted || r.Entry.ComputeHash() == r.Entry.Hash }

// Guessable reports whether r is withheld but its ID is too short or too
// regular to be random. The next entry has to publish r's hash, so whoever
// guessed r's text, ID and exact timestamp could confirm the guess. Neither
// keepword nor the Python library makes such IDs; an import should warn of them.
func (r Record) Guessable() bool {
	const minLength, minSymbols = 16, 5
	symbols := 0
	for i, c := range r.Entry.ID {
		if strings.IndexRune(r.Entry.ID, c) == i {
			symbols++
		}
	}
	return r.Withheld() && !r.Redacted && (len(r.Entry.ID) < minLength || symbols < minSymbols)
}

// A Ledger is one agent's records, oldest first.
type Ledger struct {
	Agent   string   `json:"agent"`
	Records []Record `json:"records"`
}

// Head returns the PrevHash of the next entry.
func (l Ledger) Head() string {
	if len(l.Records) == 0 {
		return Genesis
	}
	return l.Records[len(l.Records)-1].Entry.Hash
}

// A Relation says how one chain stands to another.
type Relation string

// The relations of chain a to chain b.
const (
	Equal  Relation = "equal"
	Behind Relation = "behind" // a is a proper prefix of b
	Ahead  Relation = "ahead"  // b is a proper prefix of a
	Forked Relation = "forked"
)

// Compare says how a stands to b, and how many entries they share. That number
// is also the index at which a fork first differs, or from which the longer
// chain extends the shorter. Only hashes are compared, so verify both first.
func Compare(a, b Ledger) (relation Relation, shared int) {
	shorter := min(len(a.Records), len(b.Records))
	for i := range shorter {
		if a.Records[i].Entry.Hash != b.Records[i].Entry.Hash {
			return Forked, i
		}
	}
	switch {
	case len(a.Records) < len(b.Records):
		return Behind, shorter
	case len(a.Records) > len(b.Records):
		return Ahead, shorter
	}
	return Equal, shorter
}
