// Package commitment is the tracker's rule: which message opens, moves or
// closes which commitment, and when one runs out of time.
//
// [Fire] and [Decide] read state and return facts; [Apply] is the only thing
// that changes it. Nothing here reads a clock.
package commitment

import (
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/dedupe"
	"github.com/keepword/keepword/internal/listing"
	"github.com/keepword/keepword/internal/state"
)

// Rules is the version of these rules. It changes when they would judge some
// message differently.
const Rules = "1"

var (
	commitments = listing.NewList[events.Commitment]("commitment") // By id.
	live        = state.NewTable[struct{}]("live")                 // By id.
	newest      = state.NewTable[uint64]("newest")                 // By channel and correlation id.
	reviewable  = state.NewTable[uint64]("reviewable")             // Likewise.
	reviewers   = state.NewTable[struct{}]("reviewer")             // By id and agent.
	holders     = state.NewTable[struct{}]("holder")               // By request and agent.
	subtasks    = state.NewTable[uint64]("subtask")                // The newest, by its parent's request.
	children    = state.NewTable[struct{}]("child")                // By the parent's request and the child's.
	steps       = state.NewTable[Step]("step")                     // By request, sequence and id.
	artefacts   = state.NewTable[events.StoredArtefact]("artefact")
	setAside    = state.NewTable[string]("acknowledged") // The operator's reason, by finding.

	timers   = state.NewResidentTable[timer]("timer")              // By partition, time and id.
	clocks   = state.NewResidentTable[time.Time]("clock")          // By partition.
	settings = state.NewResidentTable[events.Settings]("settings") // Likewise.
)

type timer struct {
	At         time.Time `json:"at"`
	Commitment uint64    `json:"commitment"`
}

// Apply changes the state by one of the tracker's own facts.
func Apply(tx *state.Tx, partition int, f events.Fact) {
	clocks.Put(tx, strconv.Itoa(partition), f.Time)
	listing.Apply(tx, f)
	deliver(tx, f)
	switch body := f.Body.(type) {
	case events.Accepted:
		dedupe.Apply(tx, body)
		applyAccepted(tx, partition, f, body)
		applyClaim(tx, f, body)
	case events.Transition:
		applyTransition(tx, partition, body)
		addStep(tx, f, body.Commitment, body.Word, body.Agent)
	case events.Review:
		reviewers.Put(tx, state.Key(state.Num(body.ID), body.Reviewer), struct{}{})
		addStep(tx, f, body.Commitment, events.WordReview, body.Reviewer)
	case events.Finding:
		if body.Kind == events.FindingStalled {
			c, _ := Get(tx, body.Commitment)
			c.Stalls, c.Stalled = time.Time{}, true
			put(tx, partition, c)
		}
	case events.Grant:
		grants.Put(tx, nameKey(partition, body.Name), body)
	case events.Settings:
		settings.Put(tx, strconv.Itoa(partition), body)
	case events.StoredArtefact:
		artefacts.Put(tx, body.Name, body)
	case events.Amendment:
		for _, finding := range body.Acknowledge {
			setAside.Put(tx, finding, body.Reason)
		}
	}
}

func applyTransition(tx *state.Tx, partition int, t events.Transition) {
	c, key := t.Commitment, state.Num(t.ID)
	before, existed := put(tx, partition, c)
	refile(tx, before, c)
	if !existed {
		register(tx, c)
		asked.Update(tx, nameKey(partition, c.Requester), func(n *int) { *n++ })
	}
	if c.Obligor != before.Obligor {
		holders.Put(tx, state.Key(state.Num(c.Request), c.Obligor), struct{}{})
		commitments.IndexAgent(tx, key, c.Obligor)
	}
	if !c.State.Live() {
		live.Delete(tx, key)
		asked.Update(tx, nameKey(partition, c.Requester), func(n *int) { *n-- })
	}
	if c.State == events.StateFulfilled && c.Kind == events.WordCommand && c.Obligor != c.Requester {
		reviewable.Put(tx, refKey(c.Ref), c.ID)
	}
}

// register files a commitment that has just opened.
func register(tx *state.Tx, c events.Commitment) {
	key := state.Num(c.ID)
	newest.Put(tx, refKey(c.Ref), c.ID)
	live.Put(tx, key, struct{}{})
	commitments.Index(tx, key, c.Ref)
	commitments.IndexAgent(tx, key, c.Requester)
	if c.Parent == 0 {
		return
	}
	parent := state.Num(c.Parent)
	children.Put(tx, state.Key(parent, state.Num(c.Request)), struct{}{})
	// Handing off an older subtask does not make it the newest.
	if last, _ := subtasks.Get(tx, parent); c.Kind == events.WordCommand && (c.Previous == 0 || c.Previous == last) {
		subtasks.Put(tx, parent, c.ID)
	}
}

// put stores a commitment and keeps its timer in step.
func put(tx *state.Tx, partition int, c events.Commitment) (before events.Commitment, existed bool) {
	before, existed = Get(tx, c.ID)
	if t, ok := timerOf(before); ok {
		timers.Delete(tx, t.key(partition))
	}
	if t, ok := timerOf(c); ok {
		timers.Put(tx, t.key(partition), t)
	}
	commitments.Put(tx, state.Num(c.ID), c)
	return before, existed
}

func timerOf(c events.Commitment) (t timer, ok bool) {
	t = timer{At: c.Due, Commitment: c.ID}
	if t.At.IsZero() {
		t.At = c.Stalls
	}
	return t, c.State.Live() && !t.At.IsZero()
}

func (t timer) key(partition int) string {
	return state.Key(strconv.Itoa(partition), listing.TimeKey(t.At)+state.Num(t.Commitment))
}

func refKey(r events.Ref) string { return state.Key(r.Channel, r.CorrelationID) }

// Get returns the commitment with that id.
func Get(tx *state.Tx, id uint64) (events.Commitment, bool) {
	return commitments.Get(tx, state.Num(id))
}

// under returns the commitment that a table of ids has under key.
func under(tx *state.Tx, ids state.Table[uint64], key string) (events.Commitment, bool) {
	id, ok := ids.Get(tx, key)
	if !ok {
		return events.Commitment{}, false
	}
	return Get(tx, id)
}

// SettingsOf returns the settings in force in a partition.
func SettingsOf(tx *state.Tx, partition int) events.Settings {
	if s, ok := settings.Get(tx, strconv.Itoa(partition)); ok {
		return s
	}
	return events.DefaultSettings()
}

// NextTimer returns when a partition's earliest timer is set for.
func NextTimer(tx *state.Tx, partition int) (time.Time, bool) {
	t, ok := firstTimer(tx, partition)
	return t.At, ok
}

func firstTimer(tx *state.Tx, partition int) (timer, bool) {
	return timers.First(tx, state.Range{Prefix: state.Key(strconv.Itoa(partition), "")})
}
