package mcp

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/listing"
)

const (
	// pageRows keeps one result from filling a model's context.
	pageRows = 20
	// maxWaitSeconds is within the minute that most hosts give a tool.
	maxWaitSeconds     = 50
	defaultWaitSeconds = 30
)

func seconds(n int) events.Duration {
	return events.Duration(time.Duration(min(max(n, 0), maxWaitSeconds)) * time.Second)
}

const inboxDescription = `Get your work and your news. "tasks" are the COMMANDs and QUERYs that wait for your first answer, however long ago they were sent; ` +
	`answer each with send. "news" is what has come since you last looked: replies to your requests, CANCELs, REVIEWs, and findings about your own mistakes.`

type inboxInput struct {
	Wait int `json:"wait_seconds,omitempty" jsonschema:"how long to wait if there is nothing yet, up to 50; by default not at all"`
}

type inboxResult struct {
	Tasks []events.Task `json:"tasks"`
	News  []events.Item `json:"news"`
}

// inboxCursor returns the inbox's cursor, which begins at the present: older work is
// among the tasks, and older news was for an earlier conversation.
func (s *Server) inboxCursor(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cursor != "" {
		return s.cursor, nil
	}
	page, err := s.Agent.Inbox(ctx, events.InboxRequest{Paging: events.Paging{After: events.FromNow, Limit: 1}})
	s.cursor = page.Next
	return s.cursor, err
}

func (s *Server) inbox(ctx context.Context, in inboxInput) (r toolResult, _ error) {
	after, err := s.inboxCursor(ctx)
	if err != nil {
		return r, err
	}
	tasks, err := s.unanswered(ctx)
	if err != nil {
		return r, err
	}
	request := events.InboxRequest{Pools: s.Pools, Paging: events.Paging{After: after, Limit: pageRows}}
	if len(tasks) == 0 {
		request.Wait = seconds(in.Wait)
	}
	page, err := s.Agent.Inbox(ctx, request)
	if err == nil && len(page.Items) > 0 {
		tasks, err = s.unanswered(ctx)
	}
	if err != nil {
		return r, err
	}
	s.mu.Lock()
	s.cursor = page.Next
	s.mu.Unlock()
	return describeInbox(tasks, page.Items), nil
}

func (s *Server) unanswered(ctx context.Context) ([]events.Task, error) {
	offered, err := s.Agent.Tasks(ctx, events.TasksRequest{Pools: s.Pools})
	tasks := slices.DeleteFunc(offered.Tasks, func(t events.Task) bool { return t.Commitment.State != events.StateOpen })
	return tasks[:min(len(tasks), pageRows)], err
}

// describeInbox names the right words for each task, and keeps the tasks out of the news.
func describeInbox(tasks []events.Task, items []events.Item) (r toolResult) {
	news := slices.DeleteFunc(items, func(item events.Item) bool {
		return item.Message != nil && slices.ContainsFunc(tasks, func(t events.Task) bool { return t.Commitment.ID == item.Message.Seq })
	})
	r.data = inboxResult{tasks, news}
	for _, t := range tasks {
		c, word := t.Commitment, "DONE once it is done"
		if c.Kind == events.WordQuery {
			word = "RESPONSE"
		}
		r.say("%s's %s %q in the channel %q needs %s, or else FAILURE, DECLINE or HANDOFF.", c.Requester, c.Kind, c.CorrelationID, c.Channel, word)
		if c.Obligor == "" {
			r.say("Others may take it too, so send STATUS first, and go on only if that finds nothing wrong.")
		}
	}
	for _, item := range news {
		if m := item.Message; m != nil && m.Word == events.WordDone {
			r.say("%s says that %q is DONE. That is its own claim: call wait for the verdict.", m.Sender, m.CorrelationID)
		}
	}
	if len(tasks)+len(news) == 0 {
		r.say("There is nothing new.")
	}
	return r
}

const waitDescription = `Wait for a COMMAND or QUERY to end, following it through any HANDOFF, and get the reply with whatever keepword found against it.`

type conversation struct {
	CorrelationID string `json:"correlation_id"`
	Channel       string `json:"channel,omitempty"`
}

type waitInput struct {
	conversation
	Wait *int `json:"wait_seconds,omitempty" jsonschema:"up to 50; by default 30"`
}

func (s *Server) wait(ctx context.Context, in waitInput) (r toolResult, _ error) {
	ref := events.Ref{Channel: cmp.Or(in.Channel, s.Channel), CorrelationID: in.CorrelationID}
	outcome, err := s.Agent.Outcome(ctx, events.OutcomeRequest{Ref: ref, Wait: seconds(*cmp.Or(in.Wait, new(defaultWaitSeconds)))})
	switch c := outcome.Commitment; {
	case err != nil:
		return r, err
	case c.State.Live():
		r.say("%q is still %s. Call wait again, or send CANCEL. %s", c.CorrelationID, describeState(c), c.WaitingOn)
	case outcome.Judgement == events.JudgementPending || outcome.Judgement == events.JudgementOverdue:
		r.say("%q has closed, but is not judged yet, so do not take it as done. Call wait again.", c.CorrelationID)
	case outcome.Kept():
		r.say("%s fulfilled %q.", c.Obligor, c.CorrelationID)
	case c.State == events.StateFulfilled:
		r.say("%s closed %q, but do not take it as done. %s", c.Obligor, c.CorrelationID, outcome.Why)
	default:
		r.say("%q was not done: it ended as %s.", c.CorrelationID, c.State)
	}
	for _, f := range outcome.Findings {
		r.say("Finding %s: %s", f.Kind, report.Told(f))
	}
	r.data = outcome
	return r, nil
}

const commitmentsDescription = `List what you still owe, and what others still owe you. Check it before you stop: ` +
	`a commitment that you leave open stalls or expires against you. trace shows what each one asked.`

type openCommitments struct {
	Owe  []events.Commitment `json:"you_owe"`
	Owed []events.Commitment `json:"owed_to_you"`
}

func (s *Server) myCommitments(ctx context.Context, _ struct{}) (r toolResult, _ error) {
	var b openCommitments
	for c, err := range listing.All(ctx, listing.Filter{Agent: s.Agent.Name, State: commitment.Live}, s.Agent.Client.Commitments) {
		if err != nil {
			return r, err
		}
		if len(b.Owe)+len(b.Owed) == listing.DefaultLimit {
			r.say("These are only the oldest %d.", listing.DefaultLimit)
			break
		}
		if c.Obligor == s.Agent.Name {
			b.Owe = append(b.Owe, c)
		} else {
			b.Owed = append(b.Owed, c)
		}
	}
	r.data = b
	return r, nil
}
