package commitment

import (
	"cmp"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
)

// endings gives the state that each closing word leaves a commitment in.
var endings = map[events.Word]events.State{
	events.WordDone:     events.StateFulfilled,
	events.WordResponse: events.StateFulfilled,
	events.WordFailure:  events.StateFailed,
	events.WordDecline:  events.StateDeclined,
	events.WordHandoff:  events.StateDelegated,
	events.WordCancel:   events.StateCancelled,
}

// reply handles a reply or a CANCEL.
func (d *decision) reply(m *events.Message) {
	if m.Refusal != nil {
		// A valid refusal is entered whatever becomes of the commitment.
		d.emit(events.Decline{Ref: refOf(m), Agent: m.Sender})
	}
	c, found := recalled(d.tx, d.Partition, newest, refOf(m))
	if d.answersEarlier(m, &c) || !d.mayReply(m, &c, found) {
		return
	}
	reassigned := d.reassigns(m, &c)
	t := events.Transition{Word: m.Word, Agent: m.Sender}
	switch m.Word {
	case events.WordDecline:
		t.Reasoned = d.decline(m, c)
		if c.Obligor == "" && c.Pool != "" {
			return // It speaks for its sender alone.
		}
	case events.WordDone:
		t.Cites = slices.ContainsFunc(m.Artefacts, func(a events.Artefact) bool { return !a.Elsewhere() })
		t.HasSubtasks = familyOf(d.tx, c.Request).HasSubtasks
	case events.WordStatus:
		d.describeStatus(&t, m, c)
	}
	if m.Word != events.WordCancel && !reassigned {
		c.Obligor, c.AgentVersion = m.Sender, cmp.Or(m.AgentVersion, c.AgentVersion)
	}
	if m.Word == events.WordStatus {
		c.State, c.Acknowledged = events.StateAcknowledged, cmp.Or(c.Acknowledged, d.Seq)
		t.Commitment = c
		restartTimer(&t.Commitment, d.clock, d.settings.Stall)
	} else {
		t.Commitment = d.closed(c, endings[m.Word])
	}
	d.move(t)

	switch m.Word {
	case events.WordHandoff:
		d.handOff(m, c, reassigned)
	case events.WordStatus:
		d.checkProgress(t)
		d.checkOrphan(m, c)
	case events.WordDone:
		d.checkNewestSubtask(m, c)
		d.checkOrphan(m, c)
	}
}

// mayReply reports whether m moves c, and makes the finding if it does not.
func (d *decision) mayReply(m *events.Message, c *events.Commitment, found bool) bool {
	refuse := func(kind events.FindingKind, why string) bool {
		d.find(kind, c.ID, "%s sent %s for %q, %s", m.Sender, m.Word, m.CorrelationID, why)
		return false
	}
	switch {
	case !found:
		return refuse(events.FindingOrphanReply, "but nothing in this channel was asked under that id. "+
			"Reply with the request's channel and correlation id, or use EVENT for what nobody asked for."+d.forgottenNote())
	case c.State == events.StateExpired:
		return refuse(events.FindingLateReply, "which had expired. Send STATUS before the timeout to buy time.")
	case !c.State.Live():
		return refuse(events.FindingAlreadyClosed, "which was already "+string(c.State)+
			`. Close a commitment once, and use STATUS for "on it".`)
	case m.Word == events.WordCancel && m.Sender != c.Requester && !owesParent(d.tx, m.Sender, c):
		return refuse(events.FindingWrongSender, "which only its requester "+c.Requester+
			" can cancel. An obligor that will not do it should use DECLINE.")
	case m.Word == events.WordCancel || d.reassigns(m, c):
	case c.Obligor == "" && m.Sender == c.Requester:
		return refuse(events.FindingWrongSender, "which is its own request. To withdraw a request, use CANCEL.")
	case c.Obligor != "" && m.Sender != c.Obligor:
		return refuse(events.FindingWrongSender, "which "+c.Obligor+" owes. To pass it on, "+c.Obligor+" should use HANDOFF.")
	}
	return true
}

// decline decides what a DECLINE that may be sent means for the ledger, and
// reports whether it gave a reason.
func (d *decision) decline(m *events.Message, c events.Commitment) (reasoned bool) {
	hasContent := strings.TrimSpace(m.Content) != ""
	switch {
	case m.Refusal != nil:
		return true
	case m.RefusalError() != nil:
		d.find(events.FindingInvalidRefusal, c.ID, "%s declined %q with a refusal that is not valid (%v), so its ledger has no entry for it.",
			m.Sender, m.CorrelationID, m.RefusalError())
	case !hasContent:
		d.find(events.FindingInvalidRefusal, c.ID, "%s declined %q without saying why, so its ledger has no entry for it. "+
			"Give the reason as the DECLINE's content.", m.Sender, m.CorrelationID)
	default:
		d.emit(events.Decline{Ref: c.Ref, Agent: m.Sender, Request: c.Request, Kind: c.Kind})
	}
	return hasContent
}

// checkNewestSubtask is for rules 1. Later ones weigh every subtask, which takes
// what only the attestor knows.
func (d *decision) checkNewestSubtask(m *events.Message, c events.Commitment) {
	if d.rules > events.Rules1 {
		return
	}
	sub, ok := under(d.tx, newestSubtask, c.Request)
	if ok && c.Kind == events.WordCommand && sub.State != events.StateFulfilled && sub.State != events.StateCancelled {
		d.find(events.FindingUnfinishedSubtask, c.ID, "%s said DONE for %q while its newest subtask %q was %s. "+
			"Wait for the subtask or CANCEL it first, or use FAILURE.", m.Sender, m.CorrelationID, sub.CorrelationID, sub.State)
	}
}
