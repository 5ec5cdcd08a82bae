package events

import "time"

// An Archiving says that records from before a time are leaving JetStream for the archive.
// It changes nothing, and is there so that every partition has a fact that stays.
type Archiving struct {
	Before time.Time `json:"before"`
}

// A Forgetting says that the record from before a time is deleted for good, by whom and
// why. From here on the rules no longer know what had closed by then, nor its messages.
type Forgetting struct {
	Before  time.Time `json:"before"`
	Through uint64    `json:"through"` // The last sequence of MESSAGES that it covers.
	By      string    `json:"by"`
	Reason  string    `json:"reason"`
}

// A Hold stops all forgetting, until one that is Lifted.
type Hold struct {
	By     string `json:"by"`
	Reason string `json:"reason"`
	Lifted bool   `json:"lifted,omitzero"`
}

func (Archiving) factName() string  { return "archiving" }
func (Forgetting) factName() string { return "forgetting" }
func (Hold) factName() string       { return "hold" }
