package commitment

import (
	"cmp"
	"iter"
	"math"
	"sort"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/events/attest"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// The states that a filter can ask for, beside those of a commitment.
const (
	Live    = "live" // OPEN and ACKNOWLEDGED.
	Closed  = "closed"
	Stalled = "stalled" // Live, and silent since it stalled.
	Resumed = "resumed" // Live, with a STATUS since it stalled.
	Owed    = "owed"    // Live, with the filter's agent as its obligor.
)

// List returns a page of commitments. The filter's agent may be the requester,
// the obligor or the pool, and its time is when the commitment opened.
func List(tx *state.Tx, f listing.Filter) listing.Page[events.Commitment] {
	show := func(_ string, r record) events.Commitment { return r.shown(tx) }
	return listing.Take(listing.Map(inWindow(tx, f), show), f, func(c events.Commitment) bool {
		return (listing.Allows(f.Agent, c.Obligor) || f.Agent == c.Requester || f.Agent == c.Pool) && isInState(c, f) &&
			listing.Allows(f.Pool, c.Pool) && listing.Allows(f.Channel, c.Channel) && listing.Allows(f.Kind, c.Kind) && f.During(c.Opened)
	})
}

func isInState(c events.Commitment, f listing.Filter) bool {
	switch f.State {
	case Live:
		return c.State.Live()
	case Closed:
		return !c.State.Live()
	case Stalled:
		return IsSilent(c)
	case Resumed:
		return c.State.Live() && !c.Resumed.IsZero()
	case Owed:
		return c.State.Live() && c.Obligor == f.Agent
	}
	return listing.Allows(f.State, c.State)
}

// IsSilent reports whether a commitment, as a query gave it, has stalled and had no word since.
func IsSilent(c events.Commitment) bool { return c.State.Live() && c.Stalled && c.Resumed.IsZero() }

// inWindow is [candidates], from one edge of f's window to the other if f seeks.
func inWindow(tx *state.Tx, f listing.Filter) iter.Seq2[string, record] {
	if !f.Seek {
		return candidates(tx, f)
	}
	low, high := state.Num(0), state.Num(math.MaxUint64) // Neither is in the window.
	if !f.Since.IsZero() {
		low = state.Num(lastBefore(tx, f.Since))
	}
	if !f.Until.IsZero() {
		high = state.Num(lastBefore(tx, f.Until) + 1)
	}
	if f.Newest {
		f.After = cmp.Or(f.After, high)
	} else {
		f.After = cmp.Or(f.After, low)
	}
	return listing.While(candidates(tx, f), func(key string) bool { return low < key && key < high })
}

// lastBefore returns the id of the last commitment that opened before a time, or 0.
func lastBefore(tx *state.Tx, t time.Time) uint64 {
	last, _ := commitments.First(tx, state.Range{Reverse: true})
	return uint64(sort.Search(int(last.ID), func(id int) bool {
		next, _ := commitments.First(tx, state.Range{After: state.Num(uint64(id))})
		return !next.Opened.Before(t)
	}))
}

// candidates yields, in f's order, some commitments among which are all that f selects.
func candidates(tx *state.Tx, f listing.Filter) iter.Seq2[string, record] {
	indexed := func(index state.Table[uint64, struct{}]) iter.Seq2[string, record] {
		ids := index.Scan(tx, state.Range{After: f.After, Reverse: f.Newest})
		return listing.Lookup(ids, state.Name, func(key string) (record, bool) { return commitments.Get(tx, state.ParseNum(key)) })
	}
	switch wanted := events.State(f.State); {
	case f.CorrelationID != "":
	case wanted == Live || wanted == Stalled || wanted == Resumed || wanted.Live():
		return indexed(live)
	case wanted == events.StateFailed:
		return indexed(failed)
	}
	f.Agent = cmp.Or(f.Agent, f.Pool)
	return func(yield func(string, record) bool) {
		// The index by conversation lacks the newest, which goes at one end.
		id, _ := newest.Get(tx, events.Ref{Channel: f.Channel, CorrelationID: f.CorrelationID})
		last, pending := commitments.Get(tx, id)
		key := state.Num(last.ID)
		pending = pending && (f.After == "" || key != f.After && (key < f.After) == f.Newest)
		if pending && f.Newest && !yield(key, last) {
			return
		}
		for key, r := range commitments.Candidates(tx, f) {
			if !yield(key, r) {
				return
			}
		}
		if pending && !f.Newest {
			yield(key, last)
		}
	}
}

// ByID returns the commitments with those ids, and a zero one for an id that has none.
func ByID(tx *state.Tx, ids []uint64) (all []events.Commitment) {
	for _, id := range ids {
		r, _ := commitments.Get(tx, id)
		all = append(all, r.shown(tx))
	}
	return all
}

// Newest returns the newest commitment under a correlation id, or a zero one.
func Newest(tx *state.Tx, ref events.Ref) events.Commitment {
	c, _ := newestUnder(tx, ref)
	return c
}

// Requests returns the commitments that the latest requests under a correlation
// id opened, newest first.
func Requests(tx *state.Tx, ref events.Ref) (opened []events.Commitment) {
	for _, c := range candidates(tx, listing.Filter{Channel: ref.Channel, CorrelationID: ref.CorrelationID, Newest: true}) {
		if c.ID == c.Request {
			opened = append(opened, c.Commitment)
			if len(opened) == maxUses {
				break
			}
		}
	}
	return opened
}

// A Past asks for a channel's commitments as they stood just before the
// message at Before was handled, newest first.
type Past struct {
	listing.Filter
	Before uint64 `json:"before"`
	// Forgotten leaves out what had closed by that sequence.
	Forgotten uint64 `json:"forgotten,omitzero"`
}

// AsOf returns the sequence that the tracker must have reached to answer.
func (p Past) AsOf() uint64 { return p.Before }

// History answers p. Once the tracker has passed p.Before, the answer never changes.
func History(tx *state.Tx, p Past) listing.Page[attest.Commitment] {
	p.Newest = true
	if p.After == "" {
		p.After = state.Num(p.Before)
	}
	page := List(tx, p.Filter)
	then := listing.Page[attest.Commitment]{Next: page.Next}
	for _, c := range page.Rows {
		if !isForgotten(c, p.Forgotten) {
			then.Rows = append(then.Rows, asOf(c, p.Before))
		}
	}
	return then
}

func asOf(c events.Commitment, before uint64) attest.Commitment {
	switch {
	case c.Closed != 0 && (c.Closed < before || c.Closed == before && c.State == events.StateExpired):
	case c.Acknowledged != 0 && c.Acknowledged < before:
		c.State = events.StateAcknowledged
	case c.Unclaimed:
		c.State, c.Obligor = events.StateOpen, ""
	default:
		c.State = events.StateOpen
	}
	return attest.Commitment{
		ID: c.ID, CorrelationID: c.CorrelationID, Kind: c.Kind, Requester: c.Requester,
		Obligor: c.Obligor, Capability: c.Capability, State: c.State, Opened: c.Opened,
	}
}

// Artefacts returns a page of the artefact store's names, in order of name.
func Artefacts(tx *state.Tx, f listing.Filter) listing.Page[events.StoredArtefact] {
	rows := listing.Map(artefacts.Scan(tx, state.Range{After: f.After, Reverse: f.Newest}), func(_ string, a NamedArtefact) events.StoredArtefact { return a.StoredArtefact })
	return listing.Take(rows, f, func(a events.StoredArtefact) bool { return f.During(a.Time) })
}

// A NamedArtefact is an artefact with the sequence of the record that named it.
type NamedArtefact struct {
	events.StoredArtefact
	Seq uint64
}

// Artefact returns the one of that name.
func Artefact(tx *state.Tx, name string) (NamedArtefact, bool) { return artefacts.Get(tx, name) }

// Acknowledgements returns the operator's reason for each of these findings
// that has been set aside.
func Acknowledgements(tx *state.Tx, findings []string) map[string]string {
	reasons := map[string]string{}
	for _, id := range findings {
		if reason, ok := acknowledged.Get(tx, id); ok {
			reasons[id] = reason
		}
	}
	return reasons
}
