package recorder

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/keepword/keepword/events"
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

// A Request is what the caller asked of the server.
type Request struct {
	events.Ref
	Text
	Capability string
	// IsQuery is called in the background, and may wait. If it is nil, the request is a COMMAND.
	IsQuery func() bool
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

// Abandoned is the ending of a request that is no longer followed, or that the
// server was right not to take. It counts against nobody.
func Abandoned(t Text) Ending { return Ending{Word: events.WordCancel, Text: t, Inferred: true} }

// A Commitment is one request on its way to the record. Its methods never wait, do
// nothing once it has ended, and must not be called concurrently.
type Commitment struct {
	recorder *Recorder
	ref      events.Ref
	from, to string
	ended    bool
	question *Commitment // What the server has asked the caller, until that is answered.
	status   Text        // The last one, and when it was added.
	statusAt time.Time
	updates  int

	request *events.Message // Nil unless it was stored. Only the recorder's goroutine uses it.
}

// Open records a request.
func (r *Recorder) Open(request Request) *Commitment {
	c := &Commitment{recorder: r, ref: request.Ref, from: r.Caller, to: r.Server, ended: !r.hasRoom()}
	if c.ended {
		return c
	}
	text := r.hold(request.Text)
	isQuery, capability := request.IsQuery, request.Capability
	r.add(func(ctx context.Context) {
		if !r.mayReply(ctx, c.ref.Channel) {
			return
		}
		m := c.message(c.from, events.WordQuery, text)
		if isQuery == nil || !isQuery() {
			m.Word = events.WordCommand
			if events.CheckName(capability) == nil {
				m.Capability = capability
			}
		}
		c.open(ctx, m)
	})
	return c
}

func (c *Commitment) open(ctx context.Context, m events.Message) {
	m.Target = c.to
	if c.recorder.publish(ctx, m) {
		c.request = &events.Message{ID: m.ID, Word: m.Word}
	}
}

func (c *Commitment) message(sender string, word events.Word, t Text) events.Message {
	m := events.Message{ID: rand.Text(), Word: word, Sender: sender, Channel: c.ref.Channel, CorrelationID: c.ref.CorrelationID, Content: c.recorder.content(t)}
	if sender == c.recorder.Server {
		m.AgentVersion = c.recorder.Version
	}
	return m
}

// Status records that the server is at work. A repeat of the last one is seldom recorded.
func (c *Commitment) Status(t Text) {
	t = c.recorder.hold(t)
	if c.ended || t == c.status && time.Since(c.statusAt) < repeatGap || !c.recorder.hasRoom() {
		return
	}
	if t != c.status {
		c.updates++
	}
	c.status, c.statusAt = t, time.Now()
	if c.recorder.NoContent && t.Said != "" {
		// Without its text, news would look like no progress.
		t.Note = fmt.Sprintf("%s (update %d)", t.Note, c.updates)
	}
	c.reply(Ending{Word: events.WordStatus, Text: t})
}

// Progress is Status for what may come many times a second. Of those with the
// same note, about one a second is recorded.
func (c *Commitment) Progress(t Text) {
	if t.Note != c.status.Note || time.Since(c.statusAt) >= progressGap {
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
	c.Status(Text{Note: t.Note})
	r := c.recorder
	q := &Commitment{recorder: r, ref: events.Ref{Channel: c.ref.Channel, CorrelationID: rand.Text()}, from: c.to, to: c.from}
	c.question, t = q, r.hold(t)
	r.add(func(ctx context.Context) {
		if c.request != nil {
			m := q.message(q.from, events.WordQuery, t)
			m.Parent = c.ref.CorrelationID
			q.open(ctx, m)
		}
	})
}

// Answer closes the server's question, if it has one, with the caller's answer.
func (c *Commitment) Answer(t Text) { c.endQuestion(Ending{Word: events.WordDone, Text: t}) }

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
	c.ended, e.Text = true, c.recorder.hold(e.Text)
	c.reply(e)
}

func (c *Commitment) reply(e Ending) {
	c.recorder.add(func(ctx context.Context) {
		if c.request == nil { // The reply would be an orphan.
			return
		}
		if e.Excused != nil && e.Excused() {
			e = Abandoned(Text{Note: "the call was not valid", Said: e.Said})
		}
		if e.Word == events.WordDone && c.request.Word == events.WordQuery {
			e.Word = events.WordResponse
		}
		sender, inReplyTo := c.to, c.request.ID
		if e.Word == events.WordCancel {
			sender, inReplyTo = c.from, ""
		}
		m := c.message(sender, e.Word, e.Text)
		m.InReplyTo, m.Inferred = inReplyTo, e.Inferred
		c.recorder.publish(ctx, m)
	})
}
