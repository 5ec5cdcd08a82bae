package trust

import (
	"time"

	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// CoursePoints is how many points a course has, however long the history is.
const CoursePoints = 100

// past holds an agent's overall tally as each second with new evidence left it.
var past = state.NewTable[tally]("trust.past", func(m moment) string { return state.Key(m.agent, listing.TimeKey(time.Unix(m.second, 0))) })

type moment struct {
	agent  string
	second int64 // Of Unix time.
}

// A Point is an agent's overall score at one time.
type Point struct {
	Time  time.Time `json:"time"`
	Score float64   `json:"score"`
	Low   float64   `json:"low"`
	High  float64   `json:"high"`
}

// remember files an agent's overall tally under the time of its latest
// evidence. So a revocation shows from there on, and leaves earlier scores be.
func remember(tx *state.Tx, agent string, t tally) {
	past.Put(tx, moment{agent, t.latest().Unix()}, tally{Pools: t.Pools, Restored: t.Restored})
}

// Course returns an agent's score at even steps from just before its first
// evidence until now, or nothing if it has none. Each point is one look-up.
func Course(tx *state.Tx, agent string, now time.Time) []Point {
	own := state.Key(agent, "")
	first, ok := past.First(tx, state.Range{Prefix: own})
	if !ok {
		return nil
	}
	since := first.latest()
	since = since.Add(-max(now.Sub(since)/20, 2*time.Second))
	step := max(now.Sub(since), 0) / (CoursePoints - 1)
	points := make([]Point, CoursePoints)
	for i := range points {
		at := now.Add(-step * time.Duration(CoursePoints-1-i))
		then, _ := past.First(tx, state.Range{Prefix: own, After: listing.TimeKey(at.Add(time.Nanosecond)), Reverse: true})
		s := then.score(agent, at)
		points[i] = Point{at, s.Score, s.Low, s.High}
	}
	return points
}
