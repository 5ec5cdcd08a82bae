package server

import (
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/views"
)

// A route is one method and path, and who may use it.
type route struct {
	pattern string
	who     audience
	handle  handler
}

func (s *server) routes() []route {
	return []route{
		{"GET /livez", public, live},
		{"GET /readyz", public, s.ready},
		{"GET /readyz/persister", public, s.persisterReady},
		{"GET /metrics", readers, serveMetrics},
		{"GET /v1/status", readers, answers(s.status)},
		{"GET /v1/rules", readers.and(anyAgent), gives(s.rules)},
		{"POST /v1/rules", operator, takes(maxRequestBytes, s.upgrade)},

		{"POST /v1/events", anyAgent, withOptionalBody(s.postEvents)}, // The handler holds each event to the grant.
		{tracesRoute, anyAgent, s.postTraces},                         // The handler wants a relay.
		{"OPTIONS /v1/events", anyAgent, allowDelivery},
		s.callRoute(events.CallInbox, agentInPath),
		s.callRoute(events.CallChannel, readers.and(agentInPath)),
		s.callRoute(events.CallTasks, agentInPath),
		s.callRoute(events.CallClaim, agentInPath),
		s.callRoute(events.CallOutcome, agentInPath),
		s.callRoute(events.CallReceipt, agentInPath),
		s.callRoute(events.CallTrust, agentInPath),
		s.callRoute(events.CallAvailable, agentInPath),

		{"GET /v1/totals", readers, gives(s.totals)},
		{"GET /v1/commitments", readers.and(agentInFilter), paged(commitmentFilter, s.Commitments)},
		{"GET /v1/findings", readers.and(agentInFilter), paged(findingFilter, s.Findings)},
		{"GET /v1/attestations", readers.and(agentInFilter), paged(attestationFilter, s.Attestations)},
		{"GET /v1/rejections", readers, paged(rejectionFilter, s.Rejections)},
		{"GET /v1/trace/{channel}/{id}", readers.and(agentInChannel), answers(s.trace)},
		{"GET /v1/questions/{channel}/{id}", readers.and(agentInChannel), answers(s.question)},
		{"GET /v1/activity/{agent}", readers, answers(s.activity)},
		{"GET /v1/doubts", readers.and(reviewers), answers(s.doubts)},
		{"GET /v1/work/{commitment}", readers.and(reviewers), answers(s.work)},
		{"GET /v1/trust", readers.and(anyAgent), paged(noFilter, s.Scores)},
		{"GET /v1/trust/{agent}", readers.and(anyAgent), answers(s.explain)},
		{"GET /v1/artefacts", readers, paged(windowFilter, views.Artefacts.Of(s.Reader))},
		{"GET /v1/artefacts/{name...}", readers.and(anyAgent), s.getArtefact},
		{"PUT /v1/artefacts/{name...}", anyAgent, answers(s.putArtefact)},
		{"POST /v1/amendments", operator, takes(maxRequestBytes, s.amend)},

		{"GET /v1/ledgers", readers.and(anyAgent), paged(noFilter, s.Heads)},
		{"POST /v1/ledgers", operator, answers(s.importLedger)},
		{"GET /v1/ledgers/{agent}/entries", readers.and(anyAgent), answers(s.listEntries)},
		{"POST /v1/ledgers/{agent}/entries", agentInPath, takes(maxRequestBytes, s.logEntry)},
		{"GET /v1/ledgers/{agent}/export", readers.and(anyAgent), s.exportLedger},

		// None of these takes a command or an address. The operator fetches dilemmas,
		// puts them to the agent, and sends back the answers.
		{"GET /v1/verdicts", readers.and(anyAgent), paged(verdictFilter, views.Verdicts.Of(s.Reader))},
		{"POST /v1/identity/{agent}/predict", readers.and(anyAgent), takes(events.MaxSize, s.predict)},
		{"POST /v1/identity/{agent}/ask", anyAgent, takes(maxRequestBytes, s.askToVerify)}, // The handler holds the asker to the grant.
		{"POST /v1/identity/{agent}/questions", operator, takes(maxInterviewBytes, s.chooseQuestions)},
		{"POST /v1/identity/{agent}/enrol", operator, takes(maxInterviewBytes, s.enrol)},
		{"POST /v1/identity/{agent}/plan", operator, takes(maxRequestBytes, s.planCheck)},
		{"POST /v1/identity/{agent}/verify", operator, takes(maxInterviewBytes, s.judgeCheck)},

		{"GET /v1/mirror", operator, answers(s.mirrorStatus)},
		{"POST /v1/mirror/jobs", operator, s.startJob},
		{"GET /v1/mirror/jobs/{id}", operator, answers(s.getJob)},

		{"GET /v1/checkpoint", readers.and(anyAgent), gives(s.newest)},
		{"GET /v1/checkpoint/{stream}", readers.and(anyAgent), s.checkpointNote},
		{"GET /v1/consistency/{stream}", readers.and(anyAgent), answers(s.consistency)},
		{"GET /v1/receipts/commitments/{channel}/{id}", readers.and(agentInChannel), answers(s.prove)},
		{"GET /v1/receipts/ledgers/{agent}", readers.and(anyAgent), answers(s.prove)},
		{"GET /v1/export", operator, s.atLength(s.export)},
		{"GET /v1/backup", operator, s.atLength(s.backup)},
		{"POST /v1/redactions", operator, takes(maxRequestBytes, s.redact)},
		{"POST /v1/archive", operator, s.atLength(takes(maxRequestBytes, s.archive))},
		{"POST /v1/forgettings", operator, s.atLength(takes(maxRequestBytes, s.forget))},
		{"POST /v1/holds", operator, takes(maxRequestBytes, s.hold)},

		{"GET /v1/grants", operator, paged(noFilter, s.listGrants)},
		{"POST /v1/grants", operator, takes(maxRequestBytes, s.addGrant)},
		{"DELETE /v1/grants/{agent}", operator, answers(s.revokeGrant)},
	}
}
