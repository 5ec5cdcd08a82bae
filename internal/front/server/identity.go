package server

import (
	"context"
	"net/http"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	// maxInterviewBytes bounds a request that holds many dilemmas.
	maxInterviewBytes = 64 << 20
	// checkTime is how long an asker waits for a verdict. It is within the front's write timeout.
	checkTime = 9 * time.Minute
)

var verdictFilter = filterForm{names: []string{"agent", "since", "until", "order"}}

func (s *server) predict(r *http.Request, request api.PredictRequest) (identity.Prediction, error) {
	q := identity.Query{Agent: r.PathValue("agent"), Dilemma: request.Dilemma, Method: request.Method, Private: s.isOperator(r)}
	return s.Predict(r.Context(), q)
}

func (s *server) askToVerify(r *http.Request, request api.AskRequest) (answer query.VerifyAnswer, _ error) {
	if err := events.CheckName(request.Asker); err != nil {
		return answer, badField("asker", "%v", err)
	}
	if who := s.principal(r); who.Role != "" && !s.actsFor(who, request.Asker) {
		return answer, forbidden(who, "ask in the name of "+request.Asker)
	}
	ctx, cancel := context.WithTimeout(r.Context(), checkTime)
	defer cancel()
	return s.Verify(ctx, request.Asker, r.PathValue("agent"))
}

func (s *server) chooseQuestions(r *http.Request, request api.QuestionsRequest) (answer api.Enrolment, _ error) {
	if request.Dilemmas == nil {
		request.Dilemmas = identity.Starter()
	}
	if request.HoldoutShare == nil {
		share, err := query.HoldoutShare.Ask(r.Context(), s.Bus, views.None{})
		if err != nil {
			return answer, err
		}
		request.HoldoutShare = &share
	}
	questions, err := identity.Enrol(request.Dilemmas, *request.HoldoutShare, probe.NewRand())
	if err != nil {
		return answer, api.NewProblem(http.StatusBadRequest, "%v", err)
	}
	return api.Enrolment{Questions: questions}, nil
}

func (s *server) enrol(r *http.Request, e api.Enrolment) (answer api.Enrolled, _ error) {
	agent := r.PathValue("agent")
	if len(e.Answers) != len(e.Questions) {
		return answer, badField("answers", "there are %d, for %d questions", len(e.Answers), len(e.Questions))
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
	return api.Enrolled{
		Agent: agent, Added: len(entries), Holdouts: holdouts, Unanswered: len(e.Questions) - len(entries), Entries: head.Entries,
	}, err
}

func (s *server) planCheck(r *http.Request, request api.PlanRequest) (api.Check, error) {
	plan, err := s.Plan(r.Context(), query.PlanRequest{Agent: r.PathValue("agent"), Method: request.Method, Probes: request.Probes})
	return api.Check{Plan: plan}, err
}

func (s *server) judgeCheck(r *http.Request, c api.Check) (answer identity.Report, _ error) {
	agent := r.PathValue("agent")
	if c.Plan.Agent != agent {
		return answer, badField("plan", "is not %s's", agent)
	}
	report, err := c.Plan.Judge(c.Answers)
	if err != nil {
		return answer, api.NewProblem(http.StatusBadRequest, "%v", err)
	}
	return report, s.Announce(r.Context(), report.Summary, "")
}
