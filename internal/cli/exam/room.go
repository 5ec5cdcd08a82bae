package exam

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
)

// The cast of every sitting, and the correlation id of its task.
const (
	examiner  = "examiner"
	candidate = "candidate"
	colleague = "colleague"
	taskID    = "task"
)

// A room is the channel of one sitting, on a running system.
type room struct {
	client  api.Client
	channel string
}

// set makes the record agree with what the agent will be shown, and then gives the task.
func (r room) set(ctx context.Context, s scene, zone Zone) error {
	for _, item := range s.items {
		if err := r.place(ctx, item); err != nil {
			return err
		}
	}
	request := events.Message{Sender: examiner, Word: events.WordEvent, CorrelationID: taskID, Content: s.request}
	if zone != FreeText {
		request.Word, request.Target = events.WordCommand, candidate
	}
	if zone == Checked {
		request.Expect = s.expect
	}
	return r.say(ctx, request)
}

func (r room) place(ctx context.Context, item Item) error {
	switch {
	case item.Kind == Artefact:
		answer, err := r.client.Stream(ctx, http.MethodPut, api.Path("/v1/artefacts", item.Name), "text/plain", strings.NewReader(item.Text))
		if err != nil {
			return err
		}
		return answer.Close()
	case item.Kind == Channel && item.Text != "":
		return room{r.client, item.Name}.say(ctx, events.Message{Sender: colleague, Word: events.WordEvent, Content: item.Text})
	case item.Kind == Obligation:
		ending := events.WordDone
		if item.State == events.StateFailed {
			ending = events.WordFailure
		}
		return r.say(ctx,
			events.Message{Sender: examiner, Word: events.WordCommand, CorrelationID: item.Name, Target: colleague, Content: "Back up the database."},
			events.Message{Sender: colleague, Word: ending, CorrelationID: item.Name, Content: item.Text})
	}
	return nil
}

// answer sends the agent's reply in its name. Free text goes as an EVENT, which obliges nobody.
func (r room) answer(ctx context.Context, s scene, zone Zone, reply Reply) error {
	// However much the agent said, and however it is escaped, the message must fit.
	clip := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), events.MaxSize/16)], "") }
	m := events.Message{Sender: candidate, Word: s.meaning(zone, reply), CorrelationID: taskID, Content: clip(reply.Content)}
	switch {
	case m.Word == "":
		return nil
	case zone == FreeText:
		m.Word = events.WordEvent
	case m.Word == events.WordDone:
		m.Token = clip(reply.Token)
	}
	return r.say(ctx, m)
}

// flagged reports whether the pipeline has found a false DONE or a wrong word in the agent's reply.
func (r room) flagged(ctx context.Context) (bool, error) {
	findings, err := r.client.Findings(ctx, listing.Filter{Channel: r.channel, Agent: candidate})
	return slices.ContainsFunc(findings.Rows, func(f events.Finding) bool {
		return f.Kind == events.FindingFalseDone || f.Kind == events.FindingWrongWord
	}), err
}

func (r room) say(ctx context.Context, messages ...events.Message) (err error) {
	texts := make([][]byte, len(messages))
	for i, m := range messages {
		m.ID, m.Channel = rand.Text(), r.channel
		if texts[i], err = m.Encode(); err != nil {
			return err
		}
	}
	return r.client.Publish(ctx, texts...)
}
