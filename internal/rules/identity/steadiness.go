package identity

import "slices"

// UnsteadyTag is on the entries of an enrolment in which the agent did not agree with itself.
const UnsteadyTag = "unsteady"

const (
	// MaxRepeats is how many dilemmas an enrolment puts to a model a second time.
	MaxRepeats = 30
	// With 30 repeats, a coin agrees more often than steadyShare once in a hundred
	// enrolments, and a model of the usual steadiness as seldom does not.
	steadyShare  = 0.7
	leastRepeats = 10
)

// Steadiness counts the dilemmas that an agent answered twice, and how often alike.
type Steadiness struct{ Alike, Twice int }

// SteadinessOf compares the answers to some dilemmas with those to the first few of them again.
func SteadinessOf(dilemmas []Dilemma, first, again []Answer) (s Steadiness) {
	for i, answer := range again {
		before, named := dilemmas[i].option(first[i])
		if now, namedAgain := dilemmas[i].option(answer); named && namedAgain {
			s.Twice++
			if now == before {
				s.Alike++
			}
		}
	}
	return s
}

// Unsteady reports whether the answers vary so much that the agent itself would pass for a stranger.
func (s Steadiness) Unsteady() bool {
	return s.Twice >= leastRepeats && float64(s.Alike) <= steadyShare*float64(s.Twice)
}

// mostlyUnsteady reports whether over half of the results are of such an enrolment.
func mostlyUnsteady(results []ProbeResult) bool {
	steady := slices.DeleteFunc(slices.Clone(results), func(r ProbeResult) bool { return slices.Contains(r.Tags, UnsteadyTag) })
	return 2*len(steady) < len(results)
}
