package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/keepword/keepword/events"
)

// ErrNotKept says that a request ended without being [events.Resolution.Kept].
// The resolution that comes with it says how.
var ErrNotKept = errors.New("not kept")

// Command sends m as a COMMAND and waits for its outcome, through any hand-offs,
// and for the verdict on a DONE. The correlation id is the message's id, unless m has one.
//
// If ctx ends first, the commitment stays open. Call Command again with the same
// ID to go on waiting, or send CANCEL.
func (a *Agent) Command(ctx context.Context, m events.Message) (events.Resolution, error) {
	return a.request(ctx, events.WordCommand, m)
}

// Query is [Agent.Command] for a QUERY. The answer is the reply's content.
func (a *Agent) Query(ctx context.Context, m events.Message) (events.Resolution, error) {
	return a.request(ctx, events.WordQuery, m)
}

type progressKey struct{}

// WithProgress returns a context under which [Agent.Command], [Agent.Query], [Subtask]
// and [Ask] call observe, in order, with each STATUS that has content or a tool call.
func WithProgress(ctx context.Context, observe func(status events.Received)) context.Context {
	return context.WithValue(ctx, progressKey{}, observe)
}

func (a *Agent) request(ctx context.Context, word events.Word, m events.Message) (events.Resolution, error) {
	m = a.own(m)
	m.Word, m.CorrelationID = word, cmp.Or(m.CorrelationID, m.ID)
	if err := a.Send(ctx, m); err != nil {
		return events.Resolution{}, err
	}
	return a.follow(ctx, outcomeOf(m))
}

func outcomeOf(request events.Message) events.OutcomeRequest {
	return events.OutcomeRequest{Ref: events.Ref{Channel: request.Channel, CorrelationID: request.CorrelationID}, MessageID: request.ID}
}

func (a *Agent) outcome(ctx context.Context, about events.OutcomeRequest) (events.Resolution, error) {
	return call[events.Resolution](ctx, a, events.CallOutcome, about, about.Wait)
}

// follow waits until a request is judged.
func (a *Agent) follow(ctx context.Context, about events.OutcomeRequest) (events.Resolution, error) {
	observe, _ := ctx.Value(progressKey{}).(func(events.Received))
	about.Wait, about.Progress = pollTime, observe != nil
	for {
		r, err := a.outcome(ctx, about)
		if err != nil {
			return r, err
		}
		for _, status := range r.Progress {
			about.After = status.Seq
			observe(status)
		}
		// The first release gives no judgement, so only the state says that its wait ran out.
		if r.Commitment.State.Live() || !r.Judgement.Final() {
			continue
		}
		readCited(r.Reply)
		if !r.Kept() {
			return r, fmt.Errorf("keepword: %s %q was %w: %s", r.Commitment.Kind, about.CorrelationID, ErrNotKept, why(r))
		}
		return r, nil
	}
}

// readCited fills in the artefacts of a RESPONSE. keepword reads only a DONE's, and hands these on as they were sent.
func readCited(reply *events.Received) {
	var data struct{ Artefacts []events.Artefact }
	if reply != nil && reply.Word == events.WordResponse && json.Unmarshal(reply.Data(), &data) == nil {
		reply.Artefacts = data.Artefacts
	}
}

func why(r events.Resolution) string {
	switch {
	case r.Why != "" && r.Commitment.State == events.StateFulfilled:
		return r.Why
	case len(r.Findings) > 0:
		return r.Findings[0].Text
	case r.Reply != nil:
		return fmt.Sprintf("%s said %s: %.200q", r.Reply.Sender, r.Reply.Word, r.Reply.Content)
	}
	return "it is " + string(r.Commitment.State)
}
