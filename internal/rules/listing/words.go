package listing

import (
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

// Words returns how many of an agent's messages the stage accepted, by word.
func Words(tx *state.Tx, agent string) map[events.Word]uint64 {
	counts := map[events.Word]uint64{}
	for word, n := range said.Scan(tx, state.Range{Prefix: state.Key(agent, "")}) {
		counts[events.Word(word)] = n
	}
	return counts
}
