package commitment

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// A decision gathers the facts of one input.
type decision struct {
	terms.Input
	tx       *state.Tx
	clock    time.Time
	rules    events.Rules
	settings events.Settings
	facts    []events.Fact
	stamp    events.Stamp // The accepted message's, until a fact carries it.
	late     bool         // The message replies to an earlier request than the newest.
}

func begin(tx *state.Tx, in terms.Input) decision {
	return decision{Input: in, tx: tx, clock: clockAt(tx, in), rules: terms.Rules(tx, in.Partition), settings: terms.Settings(tx, in.Partition)}
}

// clockAt returns a partition's clock at an input. It never runs backwards.
func clockAt(tx *state.Tx, in terms.Input) time.Time {
	if clock, _ := clocks.Get(tx, in.Partition); clock.After(in.Time) {
		return clock
	}
	return in.Time
}

// Decide returns what follows from an input. Every timer that [Fire] finds for
// it must have been applied first.
func Decide(tx *state.Tx, in terms.Input) []events.Fact {
	d := begin(tx, in)
	switch body := in.Body.(type) {
	case nil:
		d.message(in.Message)
	case events.Tick, events.Outage, events.CheckOutput:
	case events.Rejection:
		body.Cause, body.Time = d.cause(), d.clock
		d.emit(body)
	case events.StoredArtefact:
		body.Time = d.clock
		d.emit(body)
	case events.Amendment:
		d.amend(body)
	default:
		// The attestor needs these in order with the transitions.
		d.emit(body)
	}
	return d.facts
}

func (d *decision) message(m *events.Message) {
	accepted, repeat := dedupe.Admit(d.tx, m, d.Sighting, d.cause(), d.clock, func(seq uint64) bool { return d.recallsMessage(m, seq) })
	if repeat != nil {
		d.emit(repeat...) // It is a repeat whatever the grants say now, so a retry is never refused.
		return
	}
	if why := d.forbidden(m); why != nil {
		d.emit(events.Rejection{Cause: d.cause(), Time: d.clock, Channel: m.Channel, Agent: m.Sender, Field: why.Field, Reason: why.Error()})
		return
	}
	d.stamp = accepted.Stamp
	switch m.Word {
	case events.WordCommand, events.WordQuery:
		d.request(m)
	case events.WordReview:
		d.review(m)
	case events.WordEvent, events.WordRefusal:
	default:
		d.reply(m)
	}
	if d.stamp == accepted.Stamp {
		rest := d.facts
		d.facts, accepted.Late = nil, d.late
		d.emit(accepted)
		d.facts = append(d.facts, rest...)
	}
}

func (d *decision) request(m *events.Message) {
	if c, _ := newestUnder(d.tx, refOf(m)); c.State.Live() {
		d.find(events.FindingDuplicateCorrelation, c.ID,
			"%s sent a %s under %q, which is still live, so nothing was opened. "+
				"Use a new correlation id; for a clarifying question, a new id with parent set to %[3]q.", m.Sender, m.Word, m.CorrelationID)
		return
	}
	c := events.Commitment{
		Ref: refOf(m), Kind: m.Word, Requester: m.Sender, Capability: m.Capability, MinTrust: m.MinTrust, Request: d.Seq,
		Expects: !m.Expect.IsZero(), Deadline: m.DeadlineFrom(d.clock), Timeout: events.Duration(m.Timeout), TraceParent: m.TraceParent,
	}
	c.Verifiable = d.rules >= events.Rules2 && m.Expect.Independent()
	// The request says what kind of work it is, so that no hand-off can choose its checks.
	if pool, ok := strings.CutPrefix(m.Target, "capability:"); ok && d.rules >= events.Rules2 && m.Word == events.WordCommand {
		c.Capability = cmp.Or(c.Capability, pool)
	}
	if c.Timeout == 0 && c.Deadline.IsZero() {
		c.Timeout = d.settings.DefaultTimeout
	}
	if m.Parent != "" {
		parent, _ := newestUnder(d.tx, events.Ref{Channel: m.Channel, CorrelationID: m.Parent})
		if parent.State.Live() && parent.Obligor == m.Sender {
			c.Parent, c.Holds = parent.Request, d.rules >= events.Rules2 && holdsClock(c, m.Target, parent)
		}
	}
	d.open(c, m)
	if d.rules >= events.Rules2 {
		d.checkDelegation(m, c.Parent)
	}
}

// open starts c afresh, owed by m's target.
func (d *decision) open(c events.Commitment, m *events.Message) {
	d.move(events.Transition{Commitment: d.opened(c, m.Target), Word: m.Word, Agent: m.Sender})
}

func (d *decision) opened(c events.Commitment, target string) events.Commitment {
	c.ID, c.State, c.Opened = d.Seq, events.StateOpen, d.clock
	c.Obligor, c.Pool, c.AgentVersion, c.Acknowledged, c.Stalled = target, "", "", 0, false
	if IsPool(target) {
		c.Obligor, c.Pool = "", target
	}
	c.Unclaimed = c.Obligor == ""
	restartTimer(&c, d.clock, d.settings.Stall)
	return c
}

// subjectOfReview returns the commitment that a REVIEW under ref would be about.
func subjectOfReview(tx *state.Tx, ref events.Ref) (events.Commitment, bool) {
	if c, ok := newestUnder(tx, ref); canBeReviewed(c) {
		return c, ok
	}
	return under(tx, reviewable, ref)
}

func (d *decision) review(m *events.Message) {
	c, ok := subjectOfReview(d.tx, refOf(m))
	if isForgotten(c, terms.HorizonOf(d.tx, d.Partition).Through) {
		c, ok = events.Commitment{}, false
	}
	var fault string
	switch {
	case !ok:
		fault = "no COMMAND under it has been fulfilled for someone else. Send REVIEW after the DONE." + d.forgottenNote()
	case c.Obligor == m.Sender:
		fault = "that is its own work. A REVIEW must come from another agent."
	case reviewers.Has(d.tx, part{c.ID, m.Sender}):
		fault = "it has reviewed that already. Only the first REVIEW counts."
	default:
		d.emit(events.Review{Commitment: c, Reviewer: m.Sender, Verdict: m.Verdict, Inferred: m.Inferred, Drawn: m.Drawn, Stamp: d.takeStamp()})
		return
	}
	d.find(events.FindingInvalidReview, c.ID, "%s sent a REVIEW of %q, but %s", m.Sender, m.CorrelationID, fault)
}

func (d *decision) amend(a events.Amendment) {
	d.emit(a)
	for _, id := range a.Cancel {
		if c, _ := Get(d.tx, id); c.State.Live() && c.Channel == a.Channel {
			d.emit(events.Transition{Commitment: d.closed(c, events.StateCancelled), Agent: a.By})
		}
	}
	if c, _ := Get(d.tx, a.Reassign); c.State.Live() && c.Channel == a.Channel && d.rules >= events.Rules2 {
		d.emit(events.Transition{Commitment: d.closed(c, events.StateDelegated), Word: events.WordHandoff, Agent: a.By})
		c.Previous, c.HandedBy, c.Reassigned = c.ID, a.By, true
		d.emit(events.Transition{Commitment: d.opened(c, a.To), Word: events.WordHandoff, Agent: a.By})
	}
}

func (d *decision) closed(c events.Commitment, as events.State) events.Commitment {
	c.State, c.Closed, c.Stalls = as, d.Seq, time.Time{}
	return c
}

// move emits a transition that the message in hand causes.
func (d *decision) move(t events.Transition) {
	t.Inferred, t.Stamp = d.Message.Inferred, d.takeStamp()
	d.emit(t)
}

func (d *decision) takeStamp() (s events.Stamp) {
	s, d.stamp = d.stamp, events.Stamp{}
	return s
}

func (d *decision) cause() events.Cause {
	return events.Cause{Stream: events.StreamMessages, Seq: d.Seq}
}

func (d *decision) emit(bodies ...events.Body) {
	f := events.Fact{Time: d.clock, Cause: d.cause(), Rules: d.rules.String()}
	if d.Message != nil {
		f.TraceParent = d.Message.TraceParent
	}
	for _, f.Body = range bodies {
		d.facts = append(d.facts, f)
	}
}

// find emits a finding against the sender of the message in hand.
func (d *decision) find(kind events.FindingKind, commitment uint64, format string, args ...any) {
	d.findAgainst(d.Message.Sender, kind, commitment, format, args...)
}

func (d *decision) findAgainst(agent string, kind events.FindingKind, commitment uint64, format string, args ...any) {
	d.emit(events.Finding{
		ID: FindingID(kind, d.Seq), Ref: refOf(d.Message), Kind: kind, Agent: agent, Commitment: commitment,
		Time: d.clock, Text: fmt.Sprintf(format, args...) + InferredNote(d.Message.Inferred), Inferred: d.Message.Inferred,
	})
}

// InferredNote returns what ends the text of a finding about a word.
func InferredNote(inferred bool) string {
	if !inferred {
		return ""
	}
	return " An adapter inferred this word; the agent did not say it."
}

// FindingID names the finding of a kind about a message or commitment, of
// which there is at most one.
func FindingID(kind events.FindingKind, seq uint64) string {
	return string(kind) + "-" + strconv.FormatUint(seq, 10)
}

func refOf(m *events.Message) events.Ref {
	return events.Ref{Channel: m.Channel, CorrelationID: m.CorrelationID}
}
