package bus

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

// A record of kind "rejected" carries its reason in these headers,
// percent-encoded, beside whatever was sent.
const (
	fieldHeader  = "Keepword-Field"
	reasonHeader = "Keepword-Reason"
)

// Rejected returns the message that keeps an event which was refused before it
// reached the bus. Of an event over the size limit it keeps only the reason.
func (b *Bus) Rejected(header nats.Header, body []byte, why *events.InvalidError) *nats.Msg {
	msg := nats.NewMsg(b.LogSubject(0, KindRejected))
	maps.Copy(msg.Header, header)
	msg.Header.Set(fieldHeader, url.PathEscape(why.Field))
	msg.Header.Set(reasonHeader, url.PathEscape(why.Reason))
	if len(body) <= events.MaxSize {
		msg.Data = body
	}
	return msg
}

// FromAgent reports whether a record came in on one of the agents' subjects.
// Only keepword can write the others.
func (r Record) FromAgent() bool {
	_, rest, _ := strings.Cut(r.Subject, ".")
	if strings.HasPrefix(rest, "log.") {
		return kindOf(r.Subject) == KindMessage
	}
	// The server stores a subject with a literal wildcard without transforming it.
	return strings.HasPrefix(rest, "msg.") || strings.HasPrefix(rest, "refusal.")
}

// IsRejected reports whether a record is one that [Bus.Rejected] made.
func (r Record) IsRejected() bool {
	_, rest, _ := strings.Cut(r.Subject, ".")
	return strings.HasPrefix(rest, "log.") && kindOf(r.Subject) == KindRejected
}

// Decode reads a record as a valid message, or else as a fact: a rejection, or what
// keepword wrote. The rules must be those in force at the record. Nothing that an
// agent sends is an error.
func (r Record) Decode(rules events.Rules) (*events.Message, events.Fact, error) {
	switch {
	case r.FromAgent():
		m, err := r.Message(rules)
		if why, ok := errors.AsType[*events.InvalidError](err); ok {
			channel, agent := events.ParseSubject(r.Subject)
			return nil, events.Fact{Body: events.Rejection{Channel: channel, Agent: agent, Field: why.Field, Reason: why.Error()}}, nil
		}
		return m, events.Fact{}, err
	case r.IsRejected():
		field, _ := url.PathUnescape(r.Header.Get(fieldHeader))
		reason, _ := url.PathUnescape(r.Header.Get(reasonHeader))
		return nil, events.Fact{Body: events.Rejection{Field: field, Reason: field + ": " + reason}}, nil
	}
	f, err := r.Fact()
	return nil, f, err
}

// decoded is the message that a record holds under some rules.
type decoded struct {
	rules   events.Rules
	message events.Message
}

// Message is [events.Rules.DecodeNATS] for a record. The readers in a process share the
// result, so it must not be changed.
func (r Record) Message(rules events.Rules) (_ *events.Message, err error) {
	if r.decoded != nil {
		if d := r.decoded.Load(); d != nil && d.rules == rules {
			return &d.message, nil
		}
	}
	d := &decoded{rules: rules}
	if d.message, err = rules.DecodeNATS(r.Subject, r.Header, r.Data); err != nil {
		return nil, err
	}
	if r.decoded != nil {
		r.decoded.Store(d)
	}
	return &d.message, nil
}

// DecodeAhead lets a reader's goroutine decode a message for whoever takes the record next. It
// goes by the rules that are known so far, and a wrong guess costs only the time.
func (s *Stream) DecodeAhead(r Record) {
	if r.FromAgent() {
		_, _ = r.Message(s.versions.Load().At(r.Seq))
	}
}

// Message reads an accepted message from MESSAGES, the only place that has its
// text. For one that was redacted it returns [ErrNoRecord], and for one that is lost a [*GapError].
func (b *Bus) Message(ctx context.Context, seq uint64) (events.Received, error) {
	r, err := b.Messages.GetStored(ctx, seq)
	if err != nil {
		return events.Received{}, err
	}
	return b.Received(ctx, r)
}

// Received is [Bus.Message] for a record that is at hand.
func (b *Bus) Received(ctx context.Context, r Record) (events.Received, error) {
	rules, err := b.Messages.RulesAt(ctx, r.Seq)
	if err != nil {
		return events.Received{}, err
	}
	received := events.Received{Seq: r.Seq, Stored: r.Time}
	m, own, _ := r.Decode(rules) // Any other record gives no word.
	if m != nil {
		received.Message = *m
	} else if a, ok := own.Body.(events.Amendment); ok && a.Reassign != 0 {
		// To agents, the operator's reassignment is a hand-off like any other.
		received.Message = events.Message{ID: own.ID, Word: events.WordHandoff, Sender: a.By, Channel: a.Channel, CorrelationID: a.CorrelationID, Target: a.To, Content: a.Reason}
	} else if ok {
		received.Content = a.Reason
	}
	return received, nil
}
