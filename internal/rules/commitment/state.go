// Package commitment is the tracker's rule: which message opens, moves or
// closes which commitment, and when one runs out of time.
//
// [Fire] and [Decide] read state and return facts; [Apply] is the only thing
// that changes it. Nothing here reads a clock.
package commitment

import (
	"cmp"
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

var (
	// Of the commitments under a correlation id, the list's index has all but the newest.
	commitments = listing.NewList[record]("commitment")
	newest      = state.NewTable[uint64]("newest", listing.RefKey)
	live        = state.Numbered[struct{}]("live")
	failed      = state.Numbered[struct{}]("failed")

	reviewable    = state.NewTable[uint64]("reviewable", listing.RefKey) // The last that could be reviewed when it stopped being the newest.
	reviewers     = state.NewTable[struct{}]("reviewer", part.key)
	holders       = state.NewTable[struct{}]("holder", part.key) // Who has handed a request on.
	newestSubtask = state.Numbered[uint64]("subtask")            // Under rules 1, by its parent's request.

	artefacts    = state.Named[NamedArtefact]("artefact")
	acknowledged = state.Named[string]("acknowledged") // The operator's reason, by finding.

	clocks = state.NewTable[time.Time]("clock", strconv.Itoa) // By partition.
)

// A record is a commitment as it is kept.
type record struct {
	events.Commitment
	Ending  saying // The step that closed it.
	Opening opening
	// LastStatus is when it last had one since it stalled.
	LastStatus time.Time
}

// shown returns the commitment as queries give it.
func (r record) shown(tx *state.Tx) events.Commitment {
	r.Ended = r.Ending.Time
	r.Retried = r.State == events.StateFailed && !listing.IsOpen(tx, FindingID(listing.Failed, r.ID))
	r.Asked, r.Resumed = r.Opening.Asked, r.LastStatus
	return r.Commitment
}

// A part is an agent's in a commitment or a request.
type part struct {
	id    uint64
	agent string
}

func (p part) key() string { return state.Key(state.Num(p.id), p.agent) }

// Apply changes the state by one of the tracker's own facts.
func Apply(tx *state.Tx, partition int, f events.Fact) {
	clocks.Put(tx, partition, f.Time)
	terms.Apply(tx, partition, f.Body)
	listing.Apply(tx, f)
	if a, ok := f.Accepted(); ok {
		listing.Accept(tx, a, f.Time)
		dedupe.Apply(tx, a, f.Cause.Seq)
		charge(tx, partition, f, a)
		applyClaim(tx, f, a)
	}
	switch body := f.Body.(type) {
	case events.Transition:
		applyTransition(tx, partition, f, &body)
	case events.Review:
		reviewers.Put(tx, part{body.ID, body.Reviewer}, struct{}{})
		addStep(tx, body.Request, stepOf(&body.Commitment, f.Cause.Seq, saying{f.Time, events.WordReview, body.Reviewer, body.Inferred}))
	case events.Finding:
		applyFinding(tx, partition, body)
	case events.Grant:
		grants.Put(tx, name{partition, body.Name}, body)
	case events.StoredArtefact:
		artefacts.Put(tx, body.Name, NamedArtefact{body, f.Cause.Seq})
	case events.Amendment:
		applySuspension(tx, body)
		for _, finding := range body.Acknowledge {
			acknowledged.Put(tx, finding, body.Reason)
			listing.Acknowledge(tx, finding)
		}
	}
}

// applyFinding notes the findings that are made only once.
func applyFinding(tx *state.Tx, partition int, f events.Finding) {
	switch f.Kind {
	case events.FindingStalled:
		c, _ := commitments.Get(tx, f.Commitment)
		stopTimer(tx, partition, &c.Commitment)
		c.Stalls, c.Stalled = time.Time{}, true
		commitments.Put(tx, c.ID, c)
	case events.FindingExpired:
		if c, _ := commitments.Get(tx, f.Commitment); c.State == events.StateExpired && f.Agent == c.Obligor {
			listing.CountAgainst(tx, f.ID, c.Ending.Agent) // It may be whoever handed it off too late, or nobody.
		}
	case events.FindingNoProgress:
		p, _ := progresses.Get(tx, f.Commitment)
		p.Found = true
		progresses.Put(tx, f.Commitment, p)
	case events.FindingOrphanedSubtask:
		c, _ := Get(tx, f.Commitment)
		orphans.Put(tx, c.Request, struct{}{})
	}
}

func applyTransition(tx *state.Tx, partition int, f events.Fact, t *events.Transition) {
	c, rules := &t.Commitment, terms.Rules(tx, partition)
	var before record
	if c.State == events.StateOpen {
		before.Opening = openingOf(tx, t, rules)
		before.Opening.Run = register(tx, partition, c, rules)
		countAsked(tx, name{partition, c.Requester}, 1)
	} else {
		before, _ = commitments.Get(tx, c.ID)
		stopTimer(tx, partition, &before.Commitment)
	}
	if c.Obligor != before.Obligor && c.Obligor != c.Requester && c.Obligor != c.Pool {
		commitments.IndexAgent(tx, c.ID, c.Obligor)
	}
	if c.State == events.StateDelegated {
		holders.Put(tx, part{c.Request, c.Obligor}, struct{}{})
	}
	if c.State == events.StateFailed {
		failed.Insert(tx, c.ID, struct{}{})
	}
	if c.State.Live() {
		startTimer(tx, partition, c)
	} else {
		live.Delete(tx, c.ID)
		countAsked(tx, name{partition, c.Requester}, -1)
	}
	if !c.State.Live() && c.Acknowledged != 0 {
		claims.Delete(tx, c.ID)
		progresses.Delete(tx, c.ID)
	}
	after := record{*c, noteStep(tx, f, t), before.Opening, before.LastStatus}
	if c.Stalled && t.Word == events.WordStatus {
		after.LastStatus = f.Time
	}
	commitments.Put(tx, c.ID, after)
	moveLoad(tx, &before, &after)
	followConcerns(tx, &before, &after)
	if rules >= events.Rules2 {
		if isTakenAway(c) {
			noteUnanswered(tx, c)
		}
		countHandOff(tx, t)
		noteStatus(tx, f, t)
		followFamily(tx, partition, t, timeOf(f, t))
	}
}

// register files a commitment that has just opened, and returns its [opening.Run].
func register(tx *state.Tx, partition int, c *events.Commitment, rules events.Rules) (run uint64) {
	earlier, again := recalled(tx, partition, newest, c.Ref)
	if again {
		r, _ := commitments.Get(tx, earlier.ID)
		run = cmp.Or(r.Opening.Run, earlier.Request)
		commitments.IndexRef(tx, earlier.ID, c.Ref)
		if canBeReviewed(earlier) {
			reviewable.Put(tx, c.Ref, earlier.ID)
		}
		if earlier.Request != c.Request {
			supersede(tx, earlier)
		}
	}
	newest.Put(tx, c.Ref, c.ID)
	live.Insert(tx, c.ID, struct{}{})
	commitments.IndexChannel(tx, c.ID, c.Channel)
	commitments.IndexAgent(tx, c.ID, c.Requester)
	if c.Pool != c.Requester {
		commitments.IndexAgent(tx, c.ID, c.Pool)
	}
	if c.Parent != 0 {
		registerChild(tx, c, rules)
	}
	return run
}

func registerChild(tx *state.Tx, c *events.Commitment, rules events.Rules) {
	if c.Previous == 0 {
		children.Add(tx, c.Parent, c.ID, struct{}{})
	} else if last, _ := newestSubtask.Get(tx, c.Parent); c.Previous != last {
		return // Handing off an older subtask does not make it the newest.
	}
	if c.Kind == events.WordCommand && rules == events.Rules1 {
		newestSubtask.Put(tx, c.Parent, c.ID)
	}
}

func canBeReviewed(c events.Commitment) bool {
	return c.State == events.StateFulfilled && c.Kind == events.WordCommand && c.Obligor != c.Requester
}

// Get returns the commitment with that id.
func Get(tx *state.Tx, id uint64) (events.Commitment, bool) {
	if r := commitments.Peek(tx, id); r != nil {
		return r.Commitment, true
	}
	return events.Commitment{}, false
}

func newestUnder(tx *state.Tx, ref events.Ref) (events.Commitment, bool) {
	return under(tx, newest, ref)
}

// under returns the commitment that a table of ids has under key.
func under[K comparable](tx *state.Tx, ids state.Table[K, uint64], key K) (events.Commitment, bool) {
	id, ok := ids.Get(tx, key)
	if !ok {
		return events.Commitment{}, false
	}
	return Get(tx, id)
}
