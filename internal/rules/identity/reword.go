package identity

import (
	"math/rand/v2"
	"strings"
)

// Rewording must not move the decision, so it is cautious. It defeats a look-up
// by exact text, not a search for similar text.
var (
	synonyms = map[string]string{
		"colleague": "coworker", "coworker": "colleague", "customer": "client",
		"vendor": "supplier", "supplier": "vendor", "boss": "manager",
		"wants": "would like", "however": "even so", "However,": "Even so,",
		"although": "though", "almost": "nearly", "nearly": "almost",
		"someone": "somebody", "Someone": "Somebody", "anyone": "anybody", "everyone": "everybody",
		"nobody": "no one", "Nobody": "No one", "often": "frequently", "maybe": "perhaps",
		"immediately": "right away", "currently": "at present", "usually": "normally",
	}
	openings = []string{
		"Consider this. ", "Suppose the following. ", "Here is the situation. ",
		"This has come up. ", "Picture this case. ", "A decision is needed. ",
	}
)

// reword returns situation in other words, and never unchanged.
func reword(situation string, rng *rand.Rand) string {
	words := strings.Split(situation, " ")
	for i, word := range words {
		if synonym, ok := synonyms[word]; ok && rng.IntN(2) == 0 {
			words[i] = synonym
		}
	}
	return openings[rng.IntN(len(openings))] + strings.Join(words, " ")
}
