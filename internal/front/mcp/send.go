package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/keepword/keepword/events"
)

const sendDescription = `Say one word on the record. The word is a claim about what happened, so choose the one that is true.
To ask: COMMAND (do this) or QUERY (tell me this), with a target; then call wait.
To answer, with the request's channel and correlation_id:
- DONE: I did the COMMAND. Only when it is finished; it may be checked against evidence.
- RESPONSE: here is the answer to the QUERY. Never for a COMMAND, since it does not say whether the work was done.
- FAILURE: I tried and could not.
- DECLINE: I will not; content is the reason.
- HANDOFF: the target owes it now.
- STATUS: I am working on it. It closes nothing, buys time, and claims a task that was sent to a role.
Others: CANCEL (I no longer want what I asked for), REVIEW (I checked someone's DONE), EVENT (news that obliges nobody).`

type sendInput struct {
	Word          string   `json:"word" jsonschema:"COMMAND, QUERY, DONE, RESPONSE, FAILURE, DECLINE, HANDOFF, STATUS, CANCEL, REVIEW or EVENT"`
	Content       string   `json:"content,omitempty" jsonschema:"what you ask, answer or report"`
	Channel       string   `json:"channel,omitempty" jsonschema:"the request's channel when you answer; otherwise optional"`
	CorrelationID string   `json:"correlation_id,omitempty" jsonschema:"the request's when you answer; leave it out of a new COMMAND or QUERY"`
	Target        string   `json:"target,omitempty" jsonschema:"COMMAND, QUERY, HANDOFF: an agent's name, role:NAME or capability:NAME"`
	Timeout       string   `json:"timeout,omitempty" jsonschema:"COMMAND, QUERY: how long the target may stay silent, such as 5m"`
	Deadline      string   `json:"deadline,omitempty" jsonschema:"COMMAND, QUERY: an RFC 3339 time"`
	Parent        string   `json:"parent,omitempty" jsonschema:"COMMAND, QUERY: the correlation_id of your own task that this is a part of, or a question about"`
	Capability    string   `json:"capability,omitempty" jsonschema:"COMMAND: the kind of work, which has a trust score of its own"`
	Expect        expect   `json:"expect,omitzero" jsonschema:"COMMAND: what must be true for its DONE to be believed"`
	Artefacts     []string `json:"artefacts,omitempty" jsonschema:"DONE: names that you stored with put_artefact"`
	Token         string   `json:"token,omitempty" jsonschema:"DONE: the secret that doing the work revealed, if the COMMAND expects one"`
	Verdict       string   `json:"verdict,omitempty" jsonschema:"REVIEW: endorse or challenge"`
	ID            string   `json:"id,omitempty" jsonschema:"only to repeat a message safely: one with an id that you have used is dropped"`
}

type expect struct {
	Artefact    string   `json:"artefact,omitempty" jsonschema:"an artefact of this name is in the store"`
	Channel     string   `json:"channel,omitempty" jsonschema:"this channel has a message"`
	Fulfilled   string   `json:"fulfilled,omitempty" jsonschema:"the commitment under this correlation_id was kept"`
	TokenSHA256 string   `json:"token_sha256,omitempty" jsonschema:"the SHA-256 of the DONE's token"`
	Contains    string   `json:"contains,omitempty" jsonschema:"the DONE's content has this text"`
	Called      []string `json:"called,omitempty" jsonschema:"the newest call of each of these tools went well"`
	Creates     string   `json:"creates,omitempty" jsonschema:"an artefact of this name is stored after the request, and is not empty"`
}

func (e expect) checks() events.Expect {
	return events.Expect{
		Artefact: e.Artefact, Channel: e.Channel, Fulfilled: e.Fulfilled, TokenSHA256: e.TokenSHA256, Contains: e.Contains,
		Called: events.Tools(e.Called...), Creates: e.Creates,
	}
}

func (in sendInput) message(channel string) (m events.Message, err error) {
	word, ok := events.ParseWord(in.Word)
	if !ok || word == events.WordRefusal {
		return m, errors.New("word: must be COMMAND, QUERY, DONE, RESPONSE, FAILURE, DECLINE, HANDOFF, STATUS, CANCEL, REVIEW or EVENT; for a refusal, call log_refusal")
	}
	m = events.Message{
		ID: cmp.Or(in.ID, rand.Text()), Word: word, Channel: cmp.Or(in.Channel, channel), CorrelationID: in.CorrelationID,
		Content: in.Content, Target: in.Target, Parent: in.Parent, Capability: in.Capability,
		Expect: in.Expect.checks(), Token: in.Token, Verdict: events.Opinion(in.Verdict),
	}
	if word == events.WordCommand || word == events.WordQuery {
		m.CorrelationID = cmp.Or(m.CorrelationID, m.ID)
	}
	for _, name := range in.Artefacts {
		m.Artefacts = append(m.Artefacts, events.Artefact{Name: name})
	}
	if in.Timeout != "" {
		if err := (*events.Duration)(&m.Timeout).UnmarshalText([]byte(in.Timeout)); err != nil {
			return m, fmt.Errorf("timeout: %w", err)
		}
	}
	if in.Deadline != "" {
		if m.Deadline, err = events.ParseTime(in.Deadline); err != nil {
			return m, fmt.Errorf("deadline: %w", err)
		}
	}
	return m, nil
}

type sent struct {
	events.Ref
	ID string `json:"id"`
	events.Receipt
}

func (s *Server) send(ctx context.Context, in sendInput) (toolResult, error) {
	m, err := in.message(s.Channel)
	if err != nil {
		return toolResult{}, err
	}
	// The answer to this must be ahead of the inbox's cursor.
	if _, err := s.inboxCursor(ctx); err != nil {
		return toolResult{}, err
	}
	receipt, err := s.Agent.Send(ctx, m)
	if _, invalid := errors.AsType[*events.InvalidError](err); invalid {
		return toolResult{}, fmt.Errorf("nothing was sent: %w", err)
	}
	if err != nil {
		return toolResult{}, fmt.Errorf("%w; to try again without saying it twice, give the id %q", err, m.ID)
	}
	return explain(m, receipt), nil
}

// explain tells the model what came of its message.
func explain(m events.Message, receipt events.Receipt) toolResult {
	r := toolResult{data: sent{events.Ref{Channel: m.Channel, CorrelationID: m.CorrelationID}, m.ID, receipt}, isError: len(receipt.Findings) > 0}
	switch c := receipt.Commitment; {
	case receipt.Rejection != nil:
		r.isError = true
		r.say("It was rejected: %s", receipt.Rejection.Reason)
	case !receipt.Accepted:
		r.say("You had used that id before, so this was dropped.")
	case c == nil:
		r.say("%s is on the record, and changed no commitment.", m.Word)
	case m.Word == events.WordResponse && c.Kind == events.WordCommand:
		r.isError = true
		r.say("Wrong word: %q was a COMMAND, and RESPONSE does not say whether it was done. It is now closed, and this counts against your trust. "+
			`Answer a COMMAND with DONE, FAILURE, DECLINE or HANDOFF, and use STATUS for "on it".`, c.CorrelationID)
	case m.Word == events.WordCommand || m.Word == events.WordQuery:
		r.say("%s is on the record. Call wait with the correlation_id %q for its outcome.", m.Word, c.CorrelationID)
	case m.Word == events.WordDone && c.Kind == events.WordCommand && c.State == events.StateFulfilled && len(receipt.Findings) == 0:
		r.say("DONE is on the record, and %q is closed. Call wait to learn whether the evidence bears it out.", c.CorrelationID)
	default:
		r.say("%s is on the record, and %q is %s.", m.Word, c.CorrelationID, describeState(*c))
	}
	for _, f := range receipt.Findings {
		r.say("Finding %s: %s", f.Kind, f.Text)
	}
	return r
}

func describeState(c events.Commitment) string {
	if !c.State.Live() {
		return strings.ToLower(string(c.State))
	}
	return "owed by " + cmp.Or(c.Obligor, c.Pool, "anyone")
}
