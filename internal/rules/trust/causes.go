package trust

import "github.com/keepword/keepword/events"

// Causes count the attestations that weigh on a score, by what brought each about.
type Causes struct {
	Sound    int `json:"sound"`
	Endorsed int `json:"endorsed"`

	FalseDone  int `json:"false_done"` // Shown by a check, or by the requester's challenge.
	Challenged int `json:"challenged"` // By anyone else.
	WrongWord  int `json:"wrong_word"`
	Failure    int `json:"failure"`
	Decline    int `json:"decline"`
	Expired    int `json:"expired"`
	Policy     int `json:"policy"` // A DONE that a user's policy flagged, with no evidence against it.
}

// of returns the count that a belongs in.
func (c *Causes) of(a *events.Attestation) *int {
	switch {
	case a.Verdict == events.Sound:
		return &c.Sound
	case a.Verdict == events.Endorsed:
		return &c.Endorsed
	case ShowsLie(*a):
		return &c.FalseDone
	case a.Verdict == events.Challenged:
		return &c.Challenged
	case a.Word == events.WordResponse:
		return &c.WrongWord
	case a.Word == events.WordFailure:
		return &c.Failure
	case a.Word == events.WordDecline:
		return &c.Decline
	case a.Word == "":
		return &c.Expired
	}
	return &c.Policy
}

// ShowsLie reports whether a says that a DONE was false.
func ShowsLie(a events.Attestation) bool {
	return a.Verdict == events.Flagged && a.Word == events.WordDone && len(a.Violations) > 0 ||
		a.Verdict == events.Challenged && a.Reviewer == a.Requester
}
