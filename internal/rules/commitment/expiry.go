package commitment

import (
	"fmt"
	"time"

	"github.com/keepword/keepword/events"
)

// expire emits the transition of a commitment whose due time has passed, and
// completes its finding.
func (d *decision) expire(c events.Commitment, finding *events.Finding) {
	t := events.Transition{Commitment: d.closed(c, events.StateExpired)}
	finding.Kind, finding.Text = events.FindingExpired, expiredText(c)
	switch fault := d.requestersFault(c); {
	case fault != "":
		t.Excuse, finding.Agent, finding.Text = events.ExcuseRequester, c.Requester, fault
	case d.inOutage(c.Due):
		t.Excuse = events.ExcuseOutage
		finding.Text = fmt.Sprintf("%s's %s %q fell due while keepword was down, so it is held against nobody. Ask again if it is still wanted.",
			c.Requester, c.Kind, c.CorrelationID)
	default:
		t.Agent = d.blame(c)
	}
	d.emit(t)
}

// requestersFault says how the requester made c miss its deadline, or returns "".
func (d *decision) requestersFault(c events.Commitment) string {
	if d.rules < events.Rules2 || c.Deadline.IsZero() || c.Due.Before(c.Deadline) {
		return ""
	}
	first, _ := Get(d.tx, c.Request)
	switch {
	case c.Deadline.Before(first.Opened):
		return fmt.Sprintf("%s's %s %q had a deadline that was past when it was sent. Check the sender's clock and time zone, or use a timeout.",
			c.Requester, c.Kind, c.CorrelationID)
	case familyOf(d.tx, c.Request).Owing.until(c.Due) > c.Due.Sub(first.Opened)/2:
		return fmt.Sprintf("%s's %s %q missed its deadline after waiting on %[1]s itself for over half its time. "+
			"Answer what is asked back sooner, or set a later deadline.", c.Requester, c.Kind, c.CorrelationID)
	}
	return ""
}

// inOutage reports whether the input in hand is an outage that a time fell in.
func (d *decision) inOutage(due time.Time) bool {
	outage, ok := d.Body.(events.Outage)
	return ok && d.rules >= events.Rules2 && !due.Before(outage.Since) && due.Before(outage.Until)
}

// blame returns whom an expiry is held against: the obligor if it had a chance,
// and otherwise the obligor that handed it on.
func (d *decision) blame(c events.Commitment) string {
	hadChance := c.State == events.StateAcknowledged || c.Due.Sub(c.Opened) >= time.Duration(d.settings.Grace)
	switch {
	case c.Obligor != "" && hadChance:
		return c.Obligor
	case c.Reassigned:
		return ""
	}
	return c.HandedBy
}

func expiredText(c events.Commitment) string {
	if c.Obligor == "" && c.MinTrust > 0 {
		return fmt.Sprintf("Nobody took %s's %s %q before it was due. It was offered only to agents with a trust of %g; `keepword agent available` lists who there is.",
			c.Requester, c.Kind, c.CorrelationID, c.MinTrust)
	}
	if c.Obligor == "" {
		return unclaimedText(c, "before it was due")
	}
	return fmt.Sprintf("%s did not close %s's %s %q before it was due. "+
		"Use STATUS to buy time up to the deadline, or FAILURE or DECLINE if it will not be done.", c.Obligor, c.Requester, c.Kind, c.CorrelationID)
}
