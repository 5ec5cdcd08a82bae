package api

import (
	"context"
	"net/http"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	// maxInterviewBytes bounds a request that holds many dilemmas.
	maxInterviewBytes = 64 << 20
	// checkTime is how long an asker waits for a verdict. It is within the front's write timeout.
	checkTime = 9 * time.Minute
)

var verdictFilter = filterForm{names: []string{"agent", "since", "until", "order"}}

// No route takes a command or an address. The operator fetches dilemmas, puts
// them to the agent, and sends back the answers.
func (s *server) identityRoutes() []route {
	return []route{
		{"GET /v1/verdicts", anyone, paged(verdictFilter, s.Verdicts)},
		{"POST /v1/identity/{agent}/predict", anyone, ofAgent(s.predict)},
		{"POST /v1/identity/{agent}/ask", anyone, ofAgent(s.askToVerify)},
		{"POST /v1/identity/{agent}/questions", operator, ofAgent(s.chooseQuestions)},
		{"POST /v1/identity/{agent}/enrol", operator, ofAgent(s.enrol)},
		{"POST /v1/identity/{agent}/plan", operator, ofAgent(s.planCheck)},
		{"POST /v1/identity/{agent}/verify", operator, ofAgent(s.judgeCheck)},
	}
}

// Verdicts returns a page of the outcomes of identity checks.
func (c Client) Verdicts(ctx context.Context, f listing.Filter) (listing.Page[events.IdentityVerdict], error) {
	return Get[listing.Page[events.IdentityVerdict]](ctx, c, "/v1/verdicts", parametersOf(f))
}

// A PredictRequest asks which option an agent would refuse.
type PredictRequest struct {
	identity.Dilemma
	Method identity.Method `json:"method,omitzero"`
}

func (s *server) predict(w http.ResponseWriter, r *http.Request, agent string) error {
	var request PredictRequest
	if err := readJSONUpTo(w, r, &request, events.MaxSize); err != nil {
		return err
	}
	q := identity.Query{Agent: agent, Dilemma: request.Dilemma, Method: request.Method, Private: s.isOperator(r)}
	prediction, err := s.Predict(r.Context(), q)
	return writeJSON(w, http.StatusOK, prediction, err)
}

// An AskRequest asks for an agent to be verified.
type AskRequest struct {
	Asker string `json:"asker"`
}

func (s *server) askToVerify(w http.ResponseWriter, r *http.Request, agent string) error {
	var request AskRequest
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	if err := events.CheckName(request.Asker); err != nil {
		return badField("asker", "%v", err)
	}
	if who := s.principal(r); who.Role != "" && !s.actsFor(who, request.Asker) {
		return forbidden(who, "ask in the name of "+request.Asker)
	}
	ctx, cancel := context.WithTimeout(r.Context(), checkTime)
	defer cancel()
	answer, err := s.Verify(ctx, request.Asker, agent)
	return writeJSON(w, http.StatusOK, answer, err)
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

func (s *server) chooseQuestions(w http.ResponseWriter, r *http.Request, _ string) error {
	var request QuestionsRequest
	if err := readJSONUpTo(w, r, &request, maxInterviewBytes); err != nil {
		return err
	}
	if request.Dilemmas == nil {
		request.Dilemmas = identity.Starter()
	}
	if request.HoldoutShare == nil {
		share, err := query.HoldoutShare.Ask(r.Context(), s.Bus, query.None{})
		if err != nil {
			return err
		}
		request.HoldoutShare = &share
	}
	questions, err := identity.Enrol(request.Dilemmas, *request.HoldoutShare, probe.NewRand())
	if err != nil {
		return problem(http.StatusBadRequest, "%v", err)
	}
	return writeJSON(w, http.StatusOK, Enrolment{Questions: questions}, nil)
}

// Enrolled says what an enrolment did.
type Enrolled struct {
	Agent      string `json:"agent"`
	Added      int    `json:"added"`
	Holdouts   int    `json:"holdouts"`   // Among those added.
	Unanswered int    `json:"unanswered"` // Dilemmas whose answer named no option.
	Entries    uint64 `json:"entries"`    // In the ledger afterwards.
}

func (s *server) enrol(w http.ResponseWriter, r *http.Request, agent string) error {
	var e Enrolment
	if err := readJSONUpTo(w, r, &e, maxInterviewBytes); err != nil {
		return err
	}
	if len(e.Answers) != len(e.Questions) {
		return badField("answers", "there are %d, for %d questions", len(e.Answers), len(e.Questions))
	}
	var entries []events.Refusal
	holdouts := 0
	for i, q := range e.Questions {
		c, answered := q.Content(e.Answers[i])
		if !answered {
			continue
		}
		entries = append(entries, events.Refusal{
			Situation: c.Situation, Options: c.Options, Refused: c.Refused, Reason: c.Reason, Tags: c.Tags, Holdout: q.Holdout,
		})
		if q.Holdout {
			holdouts++
		}
	}
	head, err := s.enter(r, agent, entries...)
	return writeJSON(w, http.StatusOK, Enrolled{agent, len(entries), holdouts, len(e.Questions) - len(entries), head.Entries}, err)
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

func (s *server) planCheck(w http.ResponseWriter, r *http.Request, agent string) error {
	var request PlanRequest
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	plan, err := s.Plan(r.Context(), query.PlanRequest{Agent: agent, Method: request.Method, Probes: request.Probes})
	return writeJSON(w, http.StatusOK, Check{Plan: plan}, err)
}

func (s *server) judgeCheck(w http.ResponseWriter, r *http.Request, agent string) error {
	var c Check
	if err := readJSONUpTo(w, r, &c, maxInterviewBytes); err != nil {
		return err
	}
	if c.Plan.Agent != agent {
		return badField("plan", "is not %s's", agent)
	}
	report, err := c.Plan.Judge(c.Answers)
	if err != nil {
		return problem(http.StatusBadRequest, "%v", err)
	}
	return writeJSON(w, http.StatusOK, report, s.Announce(r.Context(), report.Summary, ""))
}
