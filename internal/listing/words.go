package listing

import (
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

var said = state.NewTable[uint64]("said") // By agent and word.

func countWord(tx *state.Tx, a events.Accepted) {
	said.Update(tx, state.Key(a.Sender, string(a.Word)), func(n *uint64) { *n++ })
}

// Words returns how many of an agent's messages the stage accepted, by word.
func Words(tx *state.Tx, agent string) map[events.Word]uint64 {
	counts := map[events.Word]uint64{}
	for word, n := range said.Scan(tx, state.Range{Prefix: state.Key(agent, "")}) {
		counts[events.Word(word)] = n
	}
	return counts
}
