package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

const channels = 64

var (
	agents       = []string{"booking-agent", "support-agent", "billing-agent", "Orchestrator"}
	tools        = []string{"get_user_details", "search_flights", "get_reservation", "update_reservation", "calculate", "WebSurfer", "FileSurfer", "Coder"}
	capabilities = []string{"booking", "refund", "baggage"}
	vocabulary   = strings.Fields(`the a to of and for my from on with please I would like change cancel book flight seat ticket refund
		reservation passenger economy business cabin payment card certificate balance address city date origin destination status available
		search page results clicked typed into website listing schedule price total insurance baggage member gold name email could not find`)
)

// A traffic makes messages in the shape of real agents' traces: in each channel
// a customer gives an agent one task after another, and the agent asks tools on
// its way. Words and lengths are mixed as in the public tau-bench and Magentic-One
// runs. Those have no DECLINE, so a few are added to give the ledger work.
type traffic struct {
	random        *rand.Rand
	queued        [channels][]events.Message // What each channel has still to say of its task.
	said, written int                        // Messages and bytes.
}

func newTraffic() *traffic { return &traffic{random: rand.New(rand.NewPCG(1, 2))} }

// A line is a message as an agent would write it.
type line struct {
	events.Message
	text []byte
}

func (l line) msg() *nats.Msg {
	return &nats.Msg{Subject: l.Subject(events.DefaultPrefix), Data: l.text}
}

// talk returns the next n messages.
func (t *traffic) talk(n int) []line {
	return t.write(n, func(channel int) events.Message {
		if len(t.queued[channel]) == 0 {
			t.queued[channel] = t.task()
		}
		next := t.queued[channel][0]
		t.queued[channel] = t.queued[channel][1:]
		return next
	})
}

// unanswered returns n COMMANDs that nobody will close.
func (t *traffic) unanswered(n int) []line {
	return t.write(n, func(int) events.Message { return t.command("customer", t.pick(agents)) })
}

// refusals returns n REFUSALs.
func (t *traffic) refusals(n int) []line {
	return t.write(n, func(int) events.Message {
		options := []string{t.prose(40, 80), t.prose(40, 80)}
		return events.Message{Word: events.WordRefusal, Sender: t.pick(agents), Refusal: &events.Refusal{
			Situation: t.prose(100, 200), Options: options, Refused: options[0], Reason: t.prose(40, 80),
		}}
	})
}

func (t *traffic) task() []events.Message {
	task := t.command("customer", t.pick(agents))
	task.Capability = t.pick(capabilities)
	script := []events.Message{task}
	for range t.random.IntN(14) {
		step := t.command(task.Target, t.pick(tools))
		step.Parent = task.CorrelationID
		if t.chance(0.54) {
			step.Word, step.Content = events.WordQuery, t.record(1)
			answer := t.reply(step, events.WordResponse)
			answer.Content = t.record(t.random.IntN(7))
			script = append(script, step, answer)
		} else {
			step.Timeout = 5 * time.Minute
			script = append(script, step, t.ending(step))
		}
	}
	if t.chance(0.2) {
		handoff := t.reply(task, events.WordHandoff)
		handoff.Target, task.Target = "human-agent", "human-agent"
		script = append(script, handoff)
	}
	ending := t.ending(task)
	script = append(script, ending)
	if ending.Word == events.WordDone && t.chance(0.9) {
		review := events.Message{Word: events.WordReview, Sender: task.Sender, CorrelationID: task.CorrelationID, Verdict: events.Endorse}
		if t.chance(0.5) {
			review.Verdict = events.Challenge
		}
		script = append(script, review)
	}
	return script
}

func (t *traffic) command(from, to string) events.Message {
	id := fmt.Sprintf("call_%016x%08x", t.random.Uint64(), t.random.Uint32())
	return events.Message{Word: events.WordCommand, Sender: from, Target: to, CorrelationID: id, Content: t.prose(20, 200)}
}

func (t *traffic) ending(request events.Message) events.Message {
	switch {
	case t.chance(0.1):
		return t.reply(request, events.WordFailure)
	case t.chance(0.02):
		return t.reply(request, events.WordDecline)
	}
	return t.reply(request, events.WordDone)
}

func (t *traffic) reply(request events.Message, word events.Word) events.Message {
	return events.Message{Word: word, Sender: request.Target, CorrelationID: request.CorrelationID, Content: t.prose(20, 200)}
}

func (t *traffic) chance(p float64) bool     { return t.random.Float64() < p }
func (t *traffic) pick(from []string) string { return from[t.random.IntN(len(from))] }

func (t *traffic) prose(least, most int) string {
	text := []byte(t.pick(vocabulary))
	for length := least + t.random.IntN(most-least); len(text) < length; {
		text = append(append(text, ' '), t.pick(vocabulary)...)
	}
	return string(text)
}

// record returns JSON text, which tools take and give inside a message's content.
func (t *traffic) record(fields int) string {
	text := fmt.Appendf(nil, `{"id": "%06X"`, t.random.IntN(1<<24))
	for range fields {
		text = fmt.Appendf(text, `, %q: "%s %d"`, t.pick(vocabulary), t.pick(vocabulary), t.random.IntN(10000))
	}
	return string(append(text, '}'))
}

// An event is what a line's text holds.
type event struct {
	SpecVersion   string    `json:"specversion"`
	ID            string    `json:"id"`
	Source        string    `json:"source"`
	Type          string    `json:"type"`
	Subject       string    `json:"subject"`
	Time          time.Time `json:"time"`
	CorrelationID string    `json:"correlationid,omitzero"`
	Data          data      `json:"data"`
}

type data struct {
	Content    string          `json:"content,omitzero"`
	Target     string          `json:"target,omitzero"`
	Parent     string          `json:"parent,omitzero"`
	Capability string          `json:"capability,omitzero"`
	Timeout    events.Duration `json:"timeout,omitzero"`
	Verdict    events.Opinion  `json:"verdict,omitzero"`
	Refusal    *events.Refusal `json:"refusal,omitzero"`
}

// write returns n lines, each from a channel taken at random.
func (t *traffic) write(n int, next func(channel int) events.Message) []line {
	start := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	lines := make([]line, n)
	for i := range lines {
		channel := t.random.IntN(channels)
		m := next(channel)
		t.said++
		m.Channel = fmt.Sprint("desk-", channel)
		text, err := json.Marshal(event{
			"1.0", fmt.Sprint("e", t.said), m.Sender, m.Word.Type(), m.Channel, start.Add(time.Duration(t.said) * 100 * time.Millisecond), m.CorrelationID,
			data{m.Content, m.Target, m.Parent, m.Capability, events.Duration(m.Timeout), m.Verdict, m.Refusal},
		})
		if err != nil {
			panic(err)
		}
		lines[i], t.written = line{m, text}, t.written+len(text)
	}
	return lines
}
