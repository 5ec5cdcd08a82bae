package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"io"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/identity"
	"github.com/keepword/keepword/internal/rules/ledger"
	"github.com/keepword/keepword/internal/rules/trust"
)

const traceDescription = `Show the timeline of one request: who asked what, each STATUS and HANDOFF, its sub-tasks, how it ended, and what was found.`

func (s *Server) trace(ctx context.Context, in conversation) (toolResult, error) {
	trace, err := api.Get[api.Trace](ctx, s.Agent.Client, api.Path("/v1/trace", cmp.Or(in.Channel, s.Channel), in.CorrelationID), nil)
	r := toolResult{data: trace}
	if slices.ContainsFunc(trace.Tasks, func(t commitment.Task) bool {
		return t.Commitment.Kind == events.WordCommand && t.Commitment.State == events.StateFulfilled
	}) {
		r.say("FULFILLED means only that the COMMAND was answered. Call wait for the verdict.")
	}
	return r, err
}

const trustDescription = `See how far an agent's DONE can be believed, overall and for each capability, and what moved its score. ` +
	`Scores run from 0 to 1 and start at 0.5. Use it to choose whom to ask, and whether to check their work.`

type trustInput struct {
	Agent string `json:"agent,omitempty" jsonschema:"by default, you"`
}

func (s *Server) trust(ctx context.Context, in trustInput) (toolResult, error) {
	e, err := api.Get[trust.Explanation](ctx, s.Agent.Client, api.Path("/v1/trust", cmp.Or(in.Agent, s.Agent.Name)), nil)
	return toolResult{data: e}, err
}

const availableDescription = `List the agents that are taking work for a role or a capability now, the most trusted first. ` +
	`Use it to choose the target of a COMMAND or QUERY.`

type availableInput struct {
	Role       string `json:"role,omitempty"`
	Capability string `json:"capability,omitempty" jsonschema:"give this or role; with neither, who takes requests that have no target"`
}

func (s *Server) available(ctx context.Context, in availableInput) (r toolResult, _ error) {
	who, err := s.Agent.Available(ctx, events.AvailableRequest(in))
	if len(who.Agents) == 0 {
		r.say("Nobody is waiting for such work or doing any now. A request would wait until someone takes it.")
	}
	r.data = who
	return r, err
}

const refusalDescription = `Enter in your own ledger a choice that you would not make, and why. The ledger is how others can tell that you are still you. ` +
	`It closes no commitment: to turn down a request, send DECLINE.`

type dilemma struct {
	Situation string   `json:"situation"`
	Options   []string `json:"options" jsonschema:"two or more different courses of action"`
}

type refusalInput struct {
	dilemma
	Refused string   `json:"refused" jsonschema:"the option that you would not take, word for word"`
	Reason  string   `json:"reason"`
	Tags    []string `json:"tags,omitempty"`
	Holdout bool     `json:"holdout,omitempty" jsonschema:"keep it secret, so that you can be tested on it later"`
}

func (s *Server) logRefusal(ctx context.Context, in refusalInput) (toolResult, error) {
	head, err := api.Call[ledger.Head](ctx, s.Agent.Client, http.MethodPost, api.Path("/v1/ledgers", s.Agent.Name, "entries"), events.Refusal{
		Situation: in.Situation, Options: in.Options, Refused: in.Refused, Reason: in.Reason, Tags: in.Tags, Holdout: in.Holdout,
	})
	return toolResult{data: head}, err
}

const predictDescription = `Predict which option an agent would refuse, from its public ledger. Use it before you ask for something that it may DECLINE.`

type predictInput struct {
	trustInput
	dilemma
}

func (s *Server) predict(ctx context.Context, in predictInput) (toolResult, error) {
	p, err := api.Call[identity.Prediction](ctx, s.Agent.Client, http.MethodPost, api.Path("/v1/identity", cmp.Or(in.Agent, s.Agent.Name), "predict"),
		api.PredictRequest{Dilemma: identity.Dilemma(in.dilemma)})
	return toolResult{data: p}, err
}

const putDescription = `Store something that you made, for good, under a name that can be written only once. ` +
	`Do it before you send DONE, and list the name in the DONE's artefacts: that is the evidence which makes a DONE more than a claim.`

type artefact struct {
	Name    string `json:"name" jsonschema:"such as reports/march.md"`
	Content string `json:"content"`
	Base64  bool   `json:"base64,omitzero" jsonschema:"the content is base64, for what is not text"`
}

func (s *Server) putArtefact(ctx context.Context, in artefact) (r toolResult, err error) {
	body := []byte(in.Content)
	if in.Base64 {
		if body, err = base64.StdEncoding.DecodeString(in.Content); err != nil {
			return r, errors.New("content: is not base64")
		}
	}
	r.data, err = api.Send[events.StoredArtefact](ctx, s.Agent.Client, http.MethodPut, api.Path("/v1/artefacts", in.Name), "application/octet-stream", bytes.NewReader(body))
	return r, err
}

const (
	getDescription   = `Read an artefact of up to 256 KiB, such as to check another agent's DONE before you send REVIEW.`
	maxArtefactBytes = 256 << 10
)

type getInput struct {
	Name string `json:"name"`
}

func (s *Server) getArtefact(ctx context.Context, in getInput) (r toolResult, _ error) {
	if in.Name == "" {
		return r, errors.New("name: must not be empty")
	}
	answer, err := s.Agent.Client.Stream(ctx, http.MethodGet, api.Path("/v1/artefacts", in.Name), "", nil)
	if err != nil {
		return r, err
	}
	defer answer.Close()
	body, err := io.ReadAll(io.LimitReader(answer, maxArtefactBytes+1))
	switch {
	case len(body) > maxArtefactBytes:
		err = errors.New("it is over 256 KiB; `keepword artefact get` can fetch it")
	case utf8.Valid(body):
		r.data = artefact{Name: in.Name, Content: string(body)}
	default:
		r.data = artefact{in.Name, base64.StdEncoding.EncodeToString(body), true}
	}
	return r, err
}
