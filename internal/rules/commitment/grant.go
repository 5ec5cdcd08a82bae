package commitment

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// burst is how far ahead of its rate an agent may get.
const burst = 10 * time.Second

// A partition's decisions must not depend on how far another has come, so each
// keeps its own counts.
var (
	grants = state.NewTable[events.Grant]("grant", name.key)
	asked  = state.NewTable[int]("asked", name.key)       // How many live commitments it has asked for.
	paced  = state.NewTable[time.Time]("paced", name.key) // When its messages so far are paid off at its rate.
)

// firstSaid holds the sequence of each channel's first accepted message.
var firstSaid = state.Named[uint64]("first")

// A name is an agent's or a relay's, within one partition.
type name struct {
	partition int
	text      string
}

func (n name) key() string { return state.Key(strconv.Itoa(n.partition), n.text) }

func countAsked(tx *state.Tx, requester name, more int) {
	asked.Update(tx, requester, func(n int) int { return n + more })
}

// charge counts an accepted message against its sender's rate.
func charge(tx *state.Tx, partition int, f events.Fact, a events.Accepted) {
	if !firstSaid.Has(tx, a.Channel) {
		firstSaid.Put(tx, a.Channel, f.Cause.Seq)
	}
	sender := name{partition, a.Sender}
	if g, _ := grants.Get(tx, sender); g.Rate > 0 {
		paced.Update(tx, sender, func(paid time.Time) time.Time {
			if paid.Before(f.Time) {
				paid = f.Time
			}
			return paid.Add(time.Second / time.Duration(g.Rate))
		})
	}
}

// IsOverRate reports whether an agent's rate in a partition allows no message at a time, after so many more.
func IsOverRate(tx *state.Tx, partition int, agent string, at time.Time, more int) bool {
	g, _ := grants.Get(tx, name{partition, agent})
	paid, _ := paced.Get(tx, name{partition, agent})
	return g.Rate > 0 && paid.Add(time.Duration(more)*time.Second/time.Duration(g.Rate)).Sub(at) >= burst
}

func (d *decision) relays(relay events.Grant, sender string) bool {
	if d.rules < events.Rules2 {
		return slices.Contains(relay.Agents, sender)
	}
	return relay.RelaysFor(sender)
}

// forbidden says why the grants do not allow a message, or returns nil. A sender
// that has none is limited only by what the server lets through.
func (d *decision) forbidden(m *events.Message) *events.InvalidError {
	no := func(field, format string, args ...any) *events.InvalidError {
		return &events.InvalidError{Field: field, Reason: fmt.Sprintf(format, args...)}
	}
	if relay, ok := grants.Get(d.tx, name{d.Partition, m.Via}); ok && (!d.relays(relay, m.Sender) || !relay.Allows(m.Channel)) {
		return no("via", "%s may not speak for %s in the channel %q", m.Via, m.Sender, m.Channel)
	}
	// Otherwise anyone could cost an agent trust with work that it may not answer.
	if target, ok := grants.Get(d.tx, name{d.Partition, m.Target}); ok && obliges(m.Word) && !target.Allows(m.Channel) {
		return no("target", "%s has no grant for the channel %q, so could not answer", m.Target, m.Channel)
	}
	key := name{d.Partition, m.Sender}
	g, ok := grants.Get(d.tx, key)
	if !ok {
		return nil
	}
	overRate := IsOverRate(d.tx, d.Partition, m.Sender, d.clock, 0)
	open, _ := asked.Get(d.tx, key)
	switch {
	case g.Revoked || g.Role != events.RoleAgent:
		return no("source", "%s has no grant to speak", m.Sender)
	case !g.Allows(m.Channel):
		return no("subject", "%s has no grant for the channel %q", m.Sender, m.Channel)
	case overRate && !d.settles(m):
		return no("source", "%s is over its limit of %d messages a second; send this one again later", m.Sender, g.Rate)
	case g.MaxOpen > 0 && open >= g.MaxOpen && (m.Word == events.WordCommand || m.Word == events.WordQuery):
		return no("source", "%s is at its cap of %d open commitments; wait for one to close, or CANCEL one", m.Sender, g.MaxOpen)
	}
	return nil
}

func obliges(word events.Word) bool {
	return word == events.WordCommand || word == events.WordQuery || word == events.WordHandoff
}

// settles reports whether m is its sender's last word on something that it owes.
// No rate holds that back, since the work is done and there is one for each request.
func (d *decision) settles(m *events.Message) bool {
	c, _ := newestUnder(d.tx, refOf(m))
	return c.State.Live() && c.Obligor == m.Sender &&
		slices.Contains([]events.Word{events.WordDone, events.WordResponse, events.WordFailure, events.WordDecline}, m.Word)
}

// GrantOf returns the grant in force for a name, if it has ever had one.
func GrantOf(tx *state.Tx, of string) (events.Grant, bool) { return GrantIn(tx, 0, of) }

// GrantIn is [GrantOf] as far as one partition has come.
func GrantIn(tx *state.Tx, partition int, of string) (events.Grant, bool) {
	return grants.Get(tx, name{partition, of})
}

// Spoke reports whether a channel had an accepted message before p.Before.
func Spoke(tx *state.Tx, p Past) bool {
	first, ok := firstSaid.Get(tx, p.Channel)
	return ok && first < p.Before
}
