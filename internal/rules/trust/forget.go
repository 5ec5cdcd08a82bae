package trust

import (
	"strings"

	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// Sweeps returns those of what explains a score, given which attestations are gone and which
// DONEs go. The sums stay, and so does all that a recent score rests on or could come to.
func Sweeps(c terms.Cull, isGone, dropsDone func(tx *state.Tx, id uint64) bool) []state.Sweep {
	// split returns the start of a key that is shared by one score's rows, and the rest.
	split := func(key string) (prefix, rest string) {
		at := strings.LastIndex(key, state.Key("", "")) + 1
		return key[:at], key[at:]
	}
	horizon := listing.TimeKey(c.Before)
	var score, oldestKept string // Of the rows of timeline that were looked at last.
	return []state.Sweep{
		ranked.Sweep(func(tx *state.Tx, _ string, id uint64) bool { return isGone(tx, id) }),
		draws.Sweep(func(tx *state.Tx, key string, _ sample) bool { return isGone(tx, state.ParseNum(key)) }),
		claims.Sweep(func(tx *state.Tx, key string, _ claim) bool { return dropsDone(tx, state.ParseNum(key)) }),
		timeline.Sweep(func(tx *state.Tx, key string, e evidence) bool {
			prefix, rest := split(key)
			if prefix != score {
				score, oldestKept = prefix, oldestRecent(tx, prefix, horizon)
			}
			return rest < oldestKept && isGone(tx, e.ID)
		}),
		past.Sweep(func(tx *state.Tx, key string, _ tally) bool {
			prefix, rest := split(key)
			for later := range past.Scan(tx, state.Range{Prefix: prefix, After: rest}) {
				return later < horizon // The last one before the horizon begins the course.
			}
			return false
		}),
	}
}

// oldestRecent returns where a score's last [RecentCount] attestations before a key begin.
func oldestRecent(tx *state.Tx, prefix, before string) string {
	counted := 0
	for key, e := range timeline.Scan(tx, state.Range{Prefix: prefix, After: before, Reverse: true}) {
		if counted += one(e.Weight.HalfLife != 0); counted == RecentCount {
			return key
		}
	}
	return ""
}
