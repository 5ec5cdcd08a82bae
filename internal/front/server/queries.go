package server

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/check"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/trust"
	"github.com/keepword/keepword/internal/service/query"
)

func (s *server) explain(r *http.Request) (trust.Explanation, error) {
	values := r.URL.Query()
	q := trust.Question{Agent: r.PathValue("agent"), Version: values.Get("agentversion"), Against: values.Get("against")}
	// Released programs may send other parameters, which have always been ignored.
	window, err := windowFilter.parse(url.Values{"since": values["since"], "until": values["until"]})
	if err != nil {
		return trust.Explanation{}, err
	}
	q.Since, q.Until = window.Since, window.Until
	explanation, err := s.Explain(r.Context(), q)
	if who := s.principal(r); who.Role == events.RoleAgent || who.Role == events.RoleRelay {
		explanation.Movers = slices.DeleteFunc(explanation.Movers, func(m trust.Mover) bool { return !who.Allows(m.Channel) })
	}
	return explanation, err
}

// refInPath returns the conversation that a request's path names.
func refInPath(r *http.Request) events.Ref {
	return events.Ref{Channel: r.PathValue("channel"), CorrelationID: r.PathValue("id")}
}

func (s *server) trace(r *http.Request) (api.Trace, error) {
	ref := refInPath(r)
	tasks, err := s.Trace(r.Context(), ref)
	if err == nil && len(tasks) == 0 {
		err = api.NewProblem(http.StatusNotFound, "nothing was asked under %q in the channel %q, or it has been forgotten", ref.CorrelationID, ref.Channel)
	}
	return api.Trace{Tasks: tasks}, err
}

func (s *server) activity(r *http.Request) (listing.Page[commitment.Said], error) {
	f, err := activityFilter.parse(r.URL.Query())
	if err != nil {
		return listing.Page[commitment.Said]{}, err
	}
	f.Agent = r.PathValue("agent")
	return s.Activity(r.Context(), f)
}

// question returns what a check is sent about the newest DONE under a correlation id.
func (s *server) question(r *http.Request) (none check.Question, _ error) {
	ctx, ref := r.Context(), refInPath(r)
	f := listing.Filter{Channel: ref.Channel, CorrelationID: ref.CorrelationID, Kind: string(events.WordCommand), State: string(events.StateFulfilled), Newest: true}
	for c, err := range listing.All(ctx, f, s.Commitments) {
		if err != nil {
			return none, err
		}
		request, err1 := s.Texts.Message(ctx, c.Request)
		reply, err2 := s.Texts.Message(ctx, c.Closed)
		switch err := cmp.Or(err1, err2); {
		case err != nil:
			return none, err
		case request.Redacted || reply.Redacted:
			return none, api.NewProblem(http.StatusGone, "the COMMAND %q or its DONE was redacted", ref.CorrelationID)
		case reply.Word == events.WordDone:
			whole, err := query.WholeReply(ctx, s.Bus, reply.Message, c.Closed)
			if errors.Is(err, query.ErrNotWhole) {
				err = api.NewProblem(http.StatusUnprocessableEntity, "no check can be asked about %q, since %v", ref.CorrelationID, err)
			}
			return check.Question{
				Ref: ref, Commitment: c.ID, Capability: c.Capability, Requester: c.Requester, Agent: c.Obligor,
				Request: check.DataOf(request.Message), Reply: whole,
			}, err
		}
	}
	return none, api.NewProblem(http.StatusNotFound, "no COMMAND under %q in the channel %q has a DONE", ref.CorrelationID, ref.Channel)
}
