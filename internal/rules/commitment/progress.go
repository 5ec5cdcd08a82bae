package commitment

import (
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/state"
)

// From rules 2 on, this file follows what each STATUS shows: news, a tool call,
// or a worker taking over from another.

const (
	// timeoutsWithoutNews is how many timeouts a commitment may go with no news.
	timeoutsWithoutNews = 10
	// crashLoop is how many takeovers of one commitment are a finding.
	crashLoop = 3
)

var (
	progresses = state.Numbered[progress]("progress")               // By commitment, from its first STATUS while it is live.
	lastCalls  = state.NewTable[attest.Call]("last_call", part.key) // By request, and the digest of a tool's name.
)

type progress struct {
	News      time.Time // When the last news came.
	Digest    string    // What it said.
	Found     bool      // It has had the finding no_progress.
	Takeovers int
}

// progressBefore returns what a commitment's STATUS messages had shown before a sequence.
func progressBefore(tx *state.Tx, c *events.Commitment, seq uint64) (p progress, heard bool) {
	if c.Acknowledged == 0 || c.Acknowledged == seq {
		return p, false
	}
	return progresses.Get(tx, c.ID)
}

// describeStatus says in t what the STATUS m shows of c.
func (d *decision) describeStatus(t *events.Transition, m *events.Message, c events.Commitment) {
	if d.rules < events.Rules2 {
		return
	}
	// A commitment's messages share a correlation id, so their digests differ as their data does.
	p, heard := progressBefore(d.tx, &c, d.Seq)
	t.News = !heard || m.HasData() && d.stamp.Digest != p.Digest

	held := claimOn(d.tx, &c)
	b, bids := parseBid(m.ID)
	lapsed := held.Worker != "" && !held.Until.After(d.clock)
	t.Takeover = lapsed && bids && b.commitment == c.ID && b.previous == held.Seq && b.worker != held.Worker

	if m.Tool != nil && c.Expects {
		t.Tool = events.ToolOutcome{Digest: digest(m.Tool.Name), OK: m.Tool.OK}
	}
}

// checkProgress makes the findings of a STATUS that has taken effect.
func (d *decision) checkProgress(t events.Transition) {
	if d.rules < events.Rules2 {
		return
	}
	p, _ := progressBefore(d.tx, &t.Commitment, d.Seq)
	if t.Takeover && p.Takeovers+1 == crashLoop {
		d.find(events.FindingCrashLoop, t.ID, "%s's workers have let their claim on %q lapse %d times, so the task may be what kills them. "+
			"Look at their logs, and use FAILURE if it cannot be done, or a longer lease if they are only slow.", t.Obligor, t.CorrelationID, crashLoop)
	}
	if t.News || t.Waiting || p.Found {
		return
	}
	span := d.settings.Stall
	if t.Timeout > 0 {
		span = min(span, timeoutsWithoutNews*t.Timeout)
	}
	released := familyOf(d.tx, t.Request).Released
	if d.clock.After(after(p.News, span)) && d.clock.After(after(released, span)) {
		d.find(events.FindingNoProgress, t.ID, "%s keeps sending STATUS for %q, but has said nothing new for over %s. "+
			"Say in each STATUS what has changed, or use FAILURE if it is stuck.", t.Obligor, t.CorrelationID, span)
	}
}

func noteStatus(tx *state.Tx, f events.Fact, t *events.Transition) {
	if t.News || t.Takeover {
		p, _ := progressBefore(tx, &t.Commitment, f.Cause.Seq)
		if t.News {
			p.News, p.Digest = f.Time, t.Stamp.Digest
		}
		if t.Takeover {
			p.Takeovers++
		}
		progresses.Put(tx, t.ID, p)
	}
	switch key := (part{t.Request, t.Tool.Digest}); {
	case t.Tool.OK:
		lastCalls.Put(tx, key, attest.CallOK)
	case t.Tool.Digest != "":
		lastCalls.Put(tx, key, attest.CallFailed)
	}
}

// A CallQuery asks how a tool's newest call went, for a request that the message at Closed ended.
type CallQuery struct {
	Request uint64 `json:"request"`
	Tool    string `json:"tool"` // As its digest.
	Closed  uint64 `json:"closed"`
}

// NewCallQuery returns the query for the tool of that name.
func NewCallQuery(request uint64, tool string, closed uint64) CallQuery {
	return CallQuery{request, digest(tool), closed}
}

// AsOf returns the sequence that the tracker must have reached to answer.
func (q CallQuery) AsOf() uint64 { return q.Closed }

// LastCall answers q. No STATUS moves a request that has ended, so the answer never changes.
func LastCall(tx *state.Tx, q CallQuery) attest.Call {
	call, _ := lastCalls.Get(tx, part{q.Request, q.Tool})
	return call
}
