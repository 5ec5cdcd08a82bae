package audit

import (
	"fmt"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/adapter/eventfile"
	"github.com/keepword/keepword/internal/audit/report"
	"github.com/keepword/keepword/internal/rules/commitment"
	"github.com/keepword/keepword/internal/state"
)

// maxSkew is the most that two clocks are taken to disagree by, a wrong zone included.
const maxSkew = 24 * time.Hour

// A timeChecker warns of times that look wrong, since in a file the senders'
// clocks decide who was late. It changes no judgment.
type timeChecker struct {
	tracker *state.Tx
	warn    func(string)

	inHand line // Zero unless the message in hand is accepted and has a time.
	last   time.Time

	zoned     line                // The first whose time has a zone.
	zoneless  []line              // Each sender's first with none, until there is such a line.
	noZone    map[string]bool     // Their senders.
	orphans   map[events.Ref]line // The replies to nothing.
	expiredBy map[uint64]line     // By commitment, what moved the clock past its due time.
}

// A line is what a warning needs of a message.
type line struct {
	file   string
	number int
	sender string
	time   time.Time
}

func (l line) String() string { return fmt.Sprintf("%s:%d", l.file, l.number) }

func newTimeChecker(tracker *state.Tx, warn func(string)) *timeChecker {
	return &timeChecker{tracker: tracker, warn: warn, noZone: map[string]bool{}, orphans: map[events.Ref]line{}, expiredBy: map[uint64]line{}}
}

func (c *timeChecker) warnf(format string, args ...any) { c.warn(fmt.Sprintf(format, args...)) }

// take looks at an accepted message with a time, before it moves the clock.
func (c *timeChecker) take(e *eventfile.Entry, clock time.Time) {
	if e.Converted {
		return // It has no line, and its adapter has put it in order.
	}
	c.inHand = line{e.File, e.Line, e.Message.Sender, e.Message.Time}
	c.checkJump(clock)
	c.checkZone(e.Message.Zoneless())
	c.last = c.inHand.time
}

// drop says that the message in hand has been judged.
func (c *timeChecker) drop() { c.inHand = line{} }

func (c *timeChecker) checkJump(clock time.Time) {
	const year = 365 * 24 * time.Hour
	switch at, step := c.inHand.time, c.inHand.time.Sub(c.last); {
	case c.last.IsZero():
	case step < -time.Minute:
		c.warnf("%s: time goes back by %s; the clock does not, so this counts as sent at %s", c.inHand, report.Span(c.last.Sub(at)), report.When(clock))
	case step > year && at.After(clock):
		c.warnf("%s: time jumps forward by %s, so everything due before %s expires", c.inHand, report.Span(step), report.When(at))
	}
}

// checkZone warns once for each sender whose times have no zone, if others have one.
func (c *timeChecker) checkZone(zoneless bool) {
	switch {
	case zoneless && !c.noZone[c.inHand.sender]:
		c.noZone[c.inHand.sender], c.zoneless = true, append(c.zoneless, c.inHand)
	case !zoneless && c.zoned.number == 0:
		c.zoned = c.inHand
	}
	if c.zoned.number == 0 {
		return
	}
	for _, l := range c.zoneless {
		c.warnf("%s: %s's time has no zone and is read as UTC, while that at %s has one; if it is local time, what is judged late may not be",
			l, l.sender, c.zoned)
	}
	c.zoneless = nil
}

// note follows a fact that the message in hand has caused.
func (c *timeChecker) note(f events.Fact) {
	if c.inHand.number == 0 {
		return
	}
	switch body := f.Body.(type) {
	case events.Transition:
		if body.State == events.StateExpired {
			c.expiredBy[body.ID] = c.inHand
		} else if body.Request == f.Cause.Seq {
			c.checkEarlyReply(body.Commitment)
		}
	case events.Finding:
		switch body.Kind {
		case events.FindingOrphanReply:
			c.orphans[body.Ref] = c.inHand
		case events.FindingLateReply:
			c.checkLateReply(body.Commitment)
		}
	}
}

// checkEarlyReply warns if the request in hand has been answered already.
func (c *timeChecker) checkEarlyReply(request events.Commitment) {
	reply, ok := c.orphans[request.Ref]
	delete(c.orphans, request.Ref)
	ahead := c.inHand.time.Sub(reply.time)
	if ok && reply.sender != request.Requester && (request.Unclaimed || reply.sender == request.Obligor) && ahead > 0 && ahead <= maxSkew {
		c.warnf("%s: %s's reply is dated %s before %s's request at %s, so their clocks disagree; it is judged as a reply to nothing",
			reply, reply.sender, report.Span(ahead), request.Requester, c.inHand)
	}
}

// checkLateReply warns if the reply in hand is dated on time.
func (c *timeChecker) checkLateReply(id uint64) {
	expired, _ := commitment.Get(c.tracker, id)
	if by, ok := c.expiredBy[id]; ok && !c.inHand.time.After(expired.Due) && by.time.After(expired.Due) {
		c.warnf("%s: %s's reply is dated on time, but is judged late since %s's time at %s had moved the clock past %s; the clocks may disagree",
			c.inHand, c.inHand.sender, by.sender, by, report.When(expired.Due))
	}
}
