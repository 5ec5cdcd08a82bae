package events

import "strconv"

// Rules is a version of the decoder and of the rules that judge what it reads.
// A released version never changes, since signed history rests on it. Code that
// differs between versions branches on one where the difference is.
type Rules int

const (
	// Rules1 is in force until the log has an [Upgrade].
	Rules1 Rules = 1
	// Rules2 reads more forms of a message, and follows subtasks and progress.
	Rules2 Rules = 2
	// NewestRules is the latest version that this release knows.
	NewestRules = Rules2
)

// String returns the version as [Fact.Rules] has it.
func (r Rules) String() string { return strconv.Itoa(int(r)) }

// An Upgrade puts a later version in force for the records after it. Nothing
// before it is judged again, and one that is not later changes nothing.
type Upgrade struct {
	Rules Rules `json:"rules"`
}

func (Upgrade) factName() string { return "upgrade" }
