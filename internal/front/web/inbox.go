package web

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/service/query"
)

// inboxRows is short, since each request is shown whole.
const inboxRows = 20

// A request is something that a visitor owes.
type request struct {
	events.Commitment
	Text    part[quotation]
	Note    quotation // That of the hand-off that brought it, if one did.
	Replies []reply
}

// A reply is a way to close a request.
type reply struct {
	Word  events.Word
	Label string
}

// replies are those that are the right word for each kind of request.
var replies = map[events.Word][]reply{
	events.WordQuery:   {{events.WordResponse, "Answer"}, {events.WordDecline, "Decline"}},
	events.WordCommand: {{events.WordDone, "Approve"}, {events.WordDecline, "Decline"}, {events.WordFailure, "Could not"}},
}

func (v liveVisit) inbox() view {
	f := v.window.filter()
	f.Agent, f.State, f.Limit = v.who.name(), commitment.Owed, inboxRows
	owed := listOf(v.visit, "after", views.Ingest, v.Commitments, f)
	requests := list[request]{Next: owed.Next, Missing: owed.Missing}
	for _, c := range owed.Rows {
		if v.grant.Allows(c.Channel) {
			requests.Rows = append(requests.Rows, v.requestOf(c))
		}
	}
	return view{
		template: "inbox", title: "Inbox", section: "/inbox", form: v.form(), data: requests,
		about: "What agents have asked of " + f.Agent + ", the oldest first",
	}
}

func (v visit) requestOf(c events.Commitment) request {
	var note events.Received
	asked, err := v.Texts.Message(v.ctx, c.Request)
	if err == nil && c.ID != c.Request {
		note, err = v.Texts.Message(v.ctx, c.ID)
	}
	return request{c, partOf(quote(asked, whole), err), quote(note, whole), replies[c.Kind]}
}

func (d *Dashboard) reply(ctx context.Context, who Visitor, form url.Values) (string, error) {
	client, word, text := query.NewClient(d.bus), events.Word(form.Get("word")), typed(form, "text")
	found, err := views.ByID.Ask(ctx, client.Reader, []uint64{numberIn(form, "commitment")})
	if err != nil {
		return "", err
	}
	c := found[0]
	switch {
	case c.Obligor != who.name():
		return "", api.NewProblem(http.StatusNotFound, "%s was never asked that", who.name())
	case !c.State.Live(): // A reply now would be a finding against its sender.
		return "", api.NewProblem(http.StatusConflict, "%q has ended %s meanwhile, so nothing more was sent", c.CorrelationID, c.State)
	case !slices.ContainsFunc(replies[c.Kind], func(r reply) bool { return r.Word == word }):
		return "", api.NewProblem(http.StatusBadRequest, "%.20q does not close a %s", word, c.Kind)
	case text == "" && word != events.WordDone:
		return "", api.NewProblem(http.StatusBadRequest, "a %s needs some text: your answer, or your reason", word)
	}
	asked, err := client.Texts.Message(ctx, c.Request)
	if err != nil {
		return "", err
	}
	findings, err := d.say(ctx, who, c.ID, events.Message{Word: word, Channel: c.Channel, CorrelationID: c.CorrelationID, InReplyTo: asked.ID, Content: text})
	return fmt.Sprintf("Sent %s for %s.%s", word, c.CorrelationID, findings), err
}
