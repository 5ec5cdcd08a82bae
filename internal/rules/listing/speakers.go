package listing

import (
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

var said = state.NewTable[uint64]("said", func(s saying) string { return state.Key(s.agent, string(s.word)) })

type saying struct {
	agent string
	word  events.Word
}

func countWord(tx *state.Tx, a events.Accepted) {
	said.Update(tx, saying{a.Sender, a.Word}, func(n uint64) uint64 { return n + 1 })
}

// PresumeSpoken counts an agent among the speakers, with no word.
func PresumeSpoken(tx *state.Tx, agent string) { said.Put(tx, saying{agent: agent, word: "?"}, 0) }

// Words returns how many of an agent's messages the stage accepted, by word.
func Words(tx *state.Tx, agent string) map[events.Word]uint64 {
	counts := map[events.Word]uint64{}
	for word, n := range said.Scan(tx, state.Range{Prefix: state.Key(agent, "")}) {
		counts[events.Word(word)] = n
	}
	return counts
}

// MaxNames bounds the names of one kind that are listed, or that a spelling is looked for among.
const MaxNames = 5000

// A Name is what is known of a name, apart from its trust.
type Name struct {
	// Unheard says that nobody has spoken in a channel under it, and Likely names
	// one who has and is spelt much like it.
	Unheard   bool   `json:"unheard,omitzero"`
	Likely    string `json:"likely,omitzero"`
	Person    bool   `json:"person,omitzero"`
	Suspended bool   `json:"suspended,omitzero"`
}

// HasSpoken reports whether the stage has accepted a message from an agent.
func HasSpoken(tx *state.Tx, agent string) bool {
	_, ok := said.First(tx, state.Range{Prefix: state.Key(agent, "")})
	return ok
}

// Speakers returns the first names that have spoken, in order.
func Speakers(tx *state.Tx) (names []string) {
	for key := range said.Scan(tx, state.Range{}) {
		if name, _, _ := strings.Cut(key, state.Key("", "")); len(names) == 0 || names[len(names)-1] != name {
			if len(names) == MaxNames {
				break
			}
			names = append(names, name)
		}
	}
	return names
}
