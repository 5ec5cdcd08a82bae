package commitment

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

var timers = state.NewSet("timer", timer.key, timer.before)

// A timer is when a live commitment is due, or else when it stalls.
type timer struct {
	Partition  int
	At         time.Time // In UTC, so that equal times compare equal.
	Commitment uint64
}

func (t timer) key() string {
	return state.Key(strconv.Itoa(t.Partition), listing.TimeKey(t.At)+state.Num(t.Commitment))
}

func (t timer) before(u timer) bool {
	switch {
	case t.Partition != u.Partition:
		return t.Partition < u.Partition
	case t.At.Unix() != u.At.Unix():
		return t.At.Unix() < u.At.Unix()
	case t.At.Nanosecond() != u.At.Nanosecond():
		return t.At.Nanosecond() < u.At.Nanosecond()
	}
	return t.Commitment < u.Commitment
}

func timerOf(partition int, c *events.Commitment) (t timer, ok bool) {
	at := c.Due
	if at.IsZero() {
		at = c.Stalls
	}
	return timer{partition, at.UTC(), c.ID}, c.State.Live() && !at.IsZero()
}

// restartTimer sets when c is due or stalls, counting from a time.
func restartTimer(c *events.Commitment, from time.Time, stall events.Duration) {
	c.Due, c.Stalls = c.Deadline, time.Time{}
	if timeout := after(from, c.Timeout); c.Timeout > 0 && !c.Waiting && (c.Due.IsZero() || timeout.Before(c.Due)) {
		c.Due = timeout
	}
	switch {
	case c.Due.IsZero() && !c.Stalled && !c.Waiting:
		c.Stalls = after(from, stall)
	case !c.Due.IsZero() && c.Due.Before(c.Opened):
		c.Due = c.Opened
	}
}

// after returns the time a span later, within what RFC 3339 can write.
func after(from time.Time, span events.Duration) time.Time {
	if t := from.Add(time.Duration(span)); t.Year() <= 9999 {
		return t
	}
	return time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
}

func startTimer(tx *state.Tx, partition int, c *events.Commitment) {
	if t, ok := timerOf(partition, c); ok {
		timers.Add(tx, t)
	}
}

func stopTimer(tx *state.Tx, partition int, c *events.Commitment) {
	if t, ok := timerOf(partition, c); ok {
		timers.Remove(tx, t)
	}
}

func firstTimer(tx *state.Tx, partition int) (timer, bool) {
	if t, ok := timers.From(tx, timer{Partition: partition}); ok && t.Partition == partition {
		return t, true
	}
	return timer{}, false
}

// NextTimer returns when a partition's earliest timer is set for.
func NextTimer(tx *state.Tx, partition int) (time.Time, bool) {
	t, ok := firstTimer(tx, partition)
	return t.At, ok
}

// Overdue reports whether [Fire] has a timer for an input.
func Overdue(tx *state.Tx, in terms.Input) bool {
	t, ok := firstTimer(tx, in.Partition)
	return ok && t.At.Before(clockAt(tx, in))
}

// Fire returns the facts of the earliest timer that an input's time has passed,
// or nil if there is none. It needs only the input's place and time, and its body
// if that is an [events.Outage]. Apply the facts and call it again, until the input
// can be decided.
func Fire(tx *state.Tx, in terms.Input) []events.Fact {
	if !Overdue(tx, in) {
		return nil
	}
	t, _ := firstTimer(tx, in.Partition)
	c, _ := Get(tx, t.Commitment)
	// The timer belongs to the request's trace, and not to that of the input.
	in.Message = &events.Message{TraceParent: c.TraceParent}
	d := begin(tx, in)
	finding := events.Finding{Ref: c.Ref, Agent: c.Obligor, Commitment: c.ID, Time: t.At}
	if c.Due.IsZero() {
		finding.Kind, finding.Text = events.FindingStalled, stalledText(c)
	} else {
		d.expire(c, &finding)
	}
	finding.ID = FindingID(finding.Kind, c.ID)
	d.emit(finding)
	return d.facts
}

func stalledText(c events.Commitment) string {
	if c.Obligor == "" {
		return unclaimedText(c, "and it has stalled")
	}
	return fmt.Sprintf(`%s has gone silent on %s's %s %q. Use STATUS for "on it", or close it.`, c.Obligor, c.Requester, c.Kind, c.CorrelationID)
}

func unclaimedText(c events.Commitment, outcome string) string {
	return fmt.Sprintf("Nobody took up %s's %s %q for %s %s. Name a target, or have a worker claim it with STATUS.",
		c.Requester, c.Kind, c.CorrelationID, cmp.Or(c.Pool, "anyone"), outcome)
}
