package server

import (
	"context"
	"net/http"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/probe"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/service/query"
)

const (
	// maxInterviewBytes bounds a request that holds many dilemmas.
	maxInterviewBytes = 64 << 20
	// checkTime is how long an asker waits for a verdict. It is within the front's write timeout.
	checkTime = 9 * time.Minute
)

var verdictFilter = filterForm{names: []string{"agent", "since", "until", "order"}}

func (s *server) predict(w http.ResponseWriter, r *http.Request, agent string) error {
	var request api.PredictRequest
	if err := readJSONUpTo(w, r, &request, events.MaxSize); err != nil {
		return err
	}
	q := identity.Query{Agent: agent, Dilemma: request.Dilemma, Method: request.Method, Private: s.isOperator(r)}
	prediction, err := s.Predict(r.Context(), q)
	return writeJSON(w, http.StatusOK, prediction, err)
}

func (s *server) askToVerify(w http.ResponseWriter, r *http.Request, agent string) error {
	var request api.AskRequest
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

func (s *server) chooseQuestions(w http.ResponseWriter, r *http.Request, _ string) error {
	var request api.QuestionsRequest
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
		return api.NewProblem(http.StatusBadRequest, "%v", err)
	}
	return writeJSON(w, http.StatusOK, api.Enrolment{Questions: questions}, nil)
}

func (s *server) enrol(w http.ResponseWriter, r *http.Request, agent string) error {
	var e api.Enrolment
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
	return writeJSON(w, http.StatusOK, api.Enrolled{
		Agent: agent, Added: len(entries), Holdouts: holdouts, Unanswered: len(e.Questions) - len(entries), Entries: head.Entries,
	}, err)
}

func (s *server) planCheck(w http.ResponseWriter, r *http.Request, agent string) error {
	var request api.PlanRequest
	if err := readJSON(w, r, &request); err != nil {
		return err
	}
	plan, err := s.Plan(r.Context(), query.PlanRequest{Agent: agent, Method: request.Method, Probes: request.Probes})
	return writeJSON(w, http.StatusOK, api.Check{Plan: plan}, err)
}

func (s *server) judgeCheck(w http.ResponseWriter, r *http.Request, agent string) error {
	var c api.Check
	if err := readJSONUpTo(w, r, &c, maxInterviewBytes); err != nil {
		return err
	}
	if c.Plan.Agent != agent {
		return badField("plan", "is not %s's", agent)
	}
	report, err := c.Plan.Judge(c.Answers)
	if err != nil {
		return api.NewProblem(http.StatusBadRequest, "%v", err)
	}
	return writeJSON(w, http.StatusOK, report, s.Announce(r.Context(), report.Summary, ""))
}
