package api

import (
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/service/query"
)

// A PredictRequest asks which option an agent would refuse.
type PredictRequest struct {
	identity.Dilemma
	Method identity.Method `json:"method,omitzero"`
}

// An AskRequest asks for an agent to be verified.
type AskRequest struct {
	Asker string `json:"asker"`
}

// A QuestionsRequest starts an enrolment.
type QuestionsRequest struct {
	Dilemmas     []identity.Question `json:"dilemmas,omitzero"`      // If absent, those that keepword ships.
	HoldoutShare *float64            `json:"holdout_share,omitzero"` // If absent, the setting.
}

// An Enrolment is the questions to put to an agent and, once it has been asked,
// an answer for each.
type Enrolment struct {
	Questions []identity.Question `json:"questions"`
	Answers   []identity.Answer   `json:"answers,omitzero"`
}

// Enrolled says what an enrolment did.
type Enrolled struct {
	Agent      string `json:"agent"`
	Added      int    `json:"added"`
	Holdouts   int    `json:"holdouts"`   // Among those added.
	Unanswered int    `json:"unanswered"` // Dilemmas whose answer named no option.
	Entries    uint64 `json:"entries"`    // In the ledger afterwards.
}

// A PlanRequest starts a check.
type PlanRequest struct {
	Method identity.Method `json:"method,omitzero"`
	Probes int             `json:"probes,omitzero"` // If absent, the method's usual number.
}

// A Check is the probes to put to an agent and, once it has been asked, an
// answer for each.
type Check struct {
	Plan    identity.Plan     `json:"plan"`
	Answers []identity.Answer `json:"answers,omitzero"`
}

// Imported is the answer to an import.
type Imported struct {
	query.Imported
	Warnings []string `json:"warnings"`
}
