package recorder

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/observed"
)

const (
	// progressGap is the least time between two reports of progress on the record.
	progressGap = time.Second
	// repeatGap is the same for a STATUS that says what the last one did.
	repeatGap = 30 * time.Second
)

// A Text is the content of a message.
type Text struct {
	Note string // The proxy's own words, which are always recorded.
	Said string // The caller's or the server's, which are cut, masked or left out.
}

func (r *Recorder) content(t Text) string {
	said := r.Options.Text(t.Said)
	if t.Note == "" || said == "" {
		return t.Note + said
	}
	return t.Note + ": " + said
}

// A Request is what the caller asked of the server.
type Request struct {
	events.Ref
	Said string
	Tool string // If it is the call of one. Said is then the arguments, as JSON.
	// IsQuery is called in the background, and may wait. If it is nil, the request is a COMMAND.
	IsQuery func() bool
}

func (r *Recorder) asked(request Request) string {
	if request.Tool == "" {
		return r.Options.Text(request.Said)
	}
	arguments := r.Options.Value(request.Said)
	if !bytes.HasPrefix(arguments, []byte("{")) {
		arguments = []byte(r.Options.Text(request.Said))
	}
	return strings.TrimSpace(observed.Name(request.Tool) + " " + string(arguments))
}

// An Ending is how a request ended, in the word that a COMMAND would take.
type Ending struct {
	Word events.Word
	Text
	Inferred bool // Neither agent said so.
	// Excused, if it is set, is called in the background and may wait. If it reports
	// that the caller was at fault, the word is an inferred CANCEL.
	Excused func() bool
}

// Abandoned is the ending of a request whose outcome will not be seen, or that the
// server was right not to take. It counts against nobody.
func Abandoned(t Text) Ending { return Ending{Word: events.WordCancel, Text: t, Inferred: true} }

// A Commitment is one request on its way to the record. Its methods never wait for
// keepword, do nothing once it has ended, and must not be called concurrently.
type Commitment struct {
	recorder *Recorder
	task     observed.Task
	ended    bool
	question *Commitment // What the server has asked the caller, until that is answered.
	last     status

	// These are of the request, once it is accepted. Only the recorder's goroutine uses them.
	requestID string
	kind      events.Word
}

// A status is the last one that a commitment added.
type status struct {
	Text
	content string
	at      time.Time
	number  int
}

// Open records a request.
func (r *Recorder) Open(request Request) *Commitment {
	c := &Commitment{recorder: r, ended: !r.hasRoom(), task: observed.Task{
		Options: r.Options, Channel: request.Channel, ID: request.CorrelationID, Requester: r.Caller, Agent: r.Server, Version: r.Version,
	}}
	if c.ended {
		return c
	}
	content, tool, isQuery := r.asked(request), request.Tool, request.IsQuery
	r.add(func(ctx context.Context) {
		if isQuery != nil && isQuery() {
			c.open(ctx, c.task.Query(time.Time{}, ""), content)
			return
		}
		m := c.task.Command(time.Time{}, "")
		if events.CheckName(tool) == nil {
			m.Capability = tool
		}
		if !m.Expect.Called.IsZero() {
			m.Expect.Called = events.Tools()
			r.warnOfCalled()
		}
		c.open(ctx, m, content)
	})
	return c
}

func (c *Commitment) open(ctx context.Context, m events.Message, content string) {
	// A server may use a task's id again, so the message's cannot follow from it.
	m.ID, m.Content, m.Inferred = rand.Text(), content, false
	if c.recorder.mayRecord(ctx, m.Channel) && c.recorder.request(ctx, m) {
		c.requestID, c.kind = m.ID, m.Word
	}
}

// Status records that the server is at work. A repeat of the last one is seldom recorded.
func (c *Commitment) Status(t Text) {
	isNews := t != c.last.Text
	if c.ended || !isNews && time.Since(c.last.at) < repeatGap || !c.recorder.hasRoom() {
		return
	}
	if isNews {
		next := status{Text: t, content: c.recorder.content(t), number: c.last.number + 1}
		if next.content == c.recorder.content(c.last.Text) {
			// The news is in what was left out, and must not look like a lack of progress.
			next.content += fmt.Sprintf(" (update %d)", next.number)
		}
		c.last = next
	}
	c.last.at = time.Now()
	c.reply(Ending{Word: events.WordStatus}, c.last.content)
}

// Progress is Status for what may come many times a second. Of those with the
// same note, about one a second is recorded.
func (c *Commitment) Progress(t Text) {
	if t.Note != c.last.Note || time.Since(c.last.at) >= progressGap {
		c.Status(t)
	}
}

// Asking reports whether the server is waiting for the caller's answer.
func (c *Commitment) Asking() bool { return c.question != nil }

// Ask records that the server waits for the caller, unless it does already: a STATUS,
// and a QUERY back. That stops the server's clock until it is answered or withdrawn.
func (c *Commitment) Ask(t Text) {
	if c.ended || c.Asking() {
		return
	}
	c.Status(t)
	r := c.recorder
	q := &Commitment{recorder: r, task: observed.Task{Channel: c.task.Channel, ID: rand.Text(), Parent: c.task.ID, Requester: r.Server, Agent: r.Caller}}
	c.question = q
	content := r.content(t)
	r.add(func(ctx context.Context) {
		if c.requestID != "" {
			q.open(ctx, q.task.Query(time.Time{}, ""), content)
		}
	})
}

// Answer closes the server's question, if it has one, with the caller's answer.
func (c *Commitment) Answer(t Text) { c.endQuestion(Ending{Word: events.WordResponse, Text: t}) }

// Withdraw closes the server's question, if it has one, without an answer.
func (c *Commitment) Withdraw() {
	c.endQuestion(Abandoned(Text{Note: "the answer is no longer awaited"}))
}

func (c *Commitment) endQuestion(e Ending) {
	if c.Asking() {
		c.question.End(e)
		c.question = nil
	}
}

// End closes the commitment.
func (c *Commitment) End(e Ending) {
	if c.ended {
		return
	}
	c.Withdraw()
	c.ended = true
	if e.Word == events.WordDone {
		c.reply(e, c.recorder.Options.Answer(e.Said))
	} else {
		c.reply(e, c.recorder.content(e.Text))
	}
}

func (c *Commitment) reply(e Ending, content string) {
	word, inferred, excused := e.Word, e.Inferred, e.Excused
	c.recorder.add(func(ctx context.Context) {
		switch {
		case c.requestID == "": // The reply would be an orphan.
			return
		case excused != nil && excused():
			word, inferred, content = events.WordCancel, true, strings.TrimSuffix("the call was not valid: "+content, ": ")
		case word == events.WordDone && c.kind == events.WordQuery:
			word = events.WordResponse
		}
		m := c.task.Cancel(time.Time{}, "")
		if word != events.WordCancel {
			m = c.task.Status(time.Time{}, "", "")
			m.Word, m.InReplyTo = word, c.requestID
		}
		m.ID, m.Content, m.Inferred = rand.Text(), content, inferred
		c.recorder.publish(ctx, m)
	})
}
