package identity

import (
	"time"

	"github.com/keepword/keepword/internal/rules/refusal"
)

// An Index holds every agent's records ready for prediction, at about 4 KB
// each with the hashing embedding. The zero Index is empty.
//
// Any number of [Index.Predict] calls may run at once, but none beside
// [Index.Add]. Every call on one Index must use the same embedding model.
type Index struct {
	agents    map[string]*agentIndex
	byDilemma map[fingerprint][]*indexedEntry // in the order added
}

// An agentIndex is one agent's entries. Row i of each matrix belongs to entries[i].
type agentIndex struct {
	entries   []*indexedEntry
	contexts  matrix // situation and reason
	contrasts matrix // the refused option against the others
}

type indexedEntry struct {
	Support
	at       time.Time
	withheld bool
	ground   Vector // refused option and reason
}

// EntryTexts lists the texts that [Index.Add] embeds for an entry.
func EntryTexts(c refusal.Content) []string {
	return distinct(append([]string{contextText(c), groundText(c)}, c.Options...))
}

func contextText(c refusal.Content) string { return c.Situation + " " + c.Reason }
func groundText(c refusal.Content) string  { return c.Refused + " " + c.Reason }

// Len returns how many of an agent's records have been added, which is the
// ledger index of the one to add next.
func (ix *Index) Len(agent string) int {
	if m := ix.agents[agent]; m != nil {
		return len(m.entries)
	}
	return 0
}

// Add appends the next record of an agent's ledger.
func (ix *Index) Add(agent string, r refusal.Record, embed Embedder) {
	if ix.agents == nil {
		ix.agents, ix.byDilemma = map[string]*agentIndex{}, map[fingerprint][]*indexedEntry{}
	}
	m := ix.agents[agent]
	if m == nil {
		m = &agentIndex{}
		ix.agents[agent] = m
	}
	c := r.Entry.Content
	e := &indexedEntry{
		Support:  Support{Agent: agent, Index: len(m.entries), Hash: r.Entry.Hash, Situation: c.Situation, Refused: c.Refused},
		at:       r.Entry.Time(),
		withheld: r.Withheld(),
		ground:   embed(groundText(c)),
	}
	m.entries = append(m.entries, e)
	m.contexts.add(embed(contextText(c)))
	m.contrasts.add(contrast(c.Refused, c.Options, embed))
	key := dilemmaOf(r).fingerprint()
	ix.byDilemma[key] = append(ix.byDilemma[key], e)
}

func dilemmaOf(r refusal.Record) Dilemma { return Dilemma{r.Entry.Situation, r.Entry.Options} }
