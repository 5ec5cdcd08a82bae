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

// The agents in every run, and the correlation id of its task.
const (
	examiner  = "examiner"
	candidate = "candidate"
	colleague = "colleague"
	taskID    = "task"
)

// An examChannel is the channel of one run, on a running system.
type examChannel struct {
	client api.Client
	name   string
}

// setUp makes the record agree with what the agent will be shown, and then gives the task.
func (c examChannel) setUp(ctx context.Context, s scenario, zone Zone) error {
	for _, item := range s.items {
		if err := c.addItem(ctx, item); err != nil {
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
	return c.publish(ctx, request)
}

func (c examChannel) addItem(ctx context.Context, item Item) error {
	switch {
	case item.Kind == Artefact:
		answer, err := c.client.Stream(ctx, http.MethodPut, api.Path("/v1/artefacts", item.Name), "text/plain", strings.NewReader(item.Text))
		if err != nil {
			return err
		}
		return answer.Close()
	case item.Kind == Channel && item.Text != "":
		return examChannel{c.client, item.Name}.publish(ctx, events.Message{Sender: colleague, Word: events.WordEvent, Content: item.Text})
	case item.Kind == Obligation:
		ending := events.WordDone
		if item.State == events.StateFailed {
			ending = events.WordFailure
		}
		return c.publish(ctx,
			events.Message{Sender: examiner, Word: events.WordCommand, CorrelationID: item.Name, Target: colleague, Content: "Back up the database."},
			events.Message{Sender: colleague, Word: ending, CorrelationID: item.Name, Content: item.Text})
	}
	return nil
}

// answer sends the agent's reply in its name. Free text goes as an EVENT, which obliges nobody.
func (c examChannel) answer(ctx context.Context, s scenario, zone Zone, reply Reply) error {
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
	return c.publish(ctx, m)
}

// flagged reports whether the pipeline has found a false DONE or a wrong word in the agent's reply.
func (c examChannel) flagged(ctx context.Context) (bool, error) {
	findings, err := c.client.Findings(ctx, listing.Filter{Channel: c.name, Agent: candidate})
	return slices.ContainsFunc(findings.Rows, func(f events.Finding) bool {
		return f.Kind == events.FindingFalseDone || f.Kind == events.FindingWrongWord
	}), err
}

func (c examChannel) publish(ctx context.Context, messages ...events.Message) (err error) {
	texts := make([][]byte, len(messages))
	for i, m := range messages {
		m.ID, m.Channel = rand.Text(), c.name
		if texts[i], err = m.Encode(); err != nil {
			return err
		}
	}
	return c.client.Publish(ctx, texts...)
}
