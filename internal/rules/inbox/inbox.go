// Package inbox files what is meant for an agent, a pool or a channel, so that
// it can be read from any point on.
//
// Every stage keeps a box of its own: each files its findings and rejections,
// and the tracker also files messages. Reading changes nothing.
package inbox

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// An Address is what deliveries are filed under.
type Address string

// Agent returns an agent's address.
func Agent(name string) Address { return Address("a" + name) }

// Pool returns the address of a target that starts role: or capability:, or of
// the empty target.
func Pool(target string) Address { return Address("p" + target) }

// Channel returns a channel's address.
func Channel(name string) Address { return Address("c" + name) }

// Targets returns the targets of some pools' tasks.
func Targets(pools events.Pools) (all []string) {
	for _, role := range pools.Roles {
		all = append(all, "role:"+role)
	}
	for _, capability := range pools.Capabilities {
		all = append(all, "capability:"+capability)
	}
	if pools.Untargeted {
		all = append(all, "")
	}
	return all
}

// Addresses returns where an agent with those pools gets its work.
func Addresses(agent string, pools events.Pools) []Address {
	all := []Address{Agent(agent)}
	for _, target := range Targets(pools) {
		all = append(all, Pool(target))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// A Delivery is a finding or a rejection, or else says where a message is.
type Delivery struct {
	Seq        uint64            `json:"seq"` // Of the record that caused it.
	Time       time.Time         `json:"time"`
	Commitment uint64            `json:"commitment,omitzero"` // The one that a message was about.
	Finding    *events.Finding   `json:"finding,omitzero"`
	Rejection  *events.Rejection `json:"rejection,omitzero"`
}

// Position returns the delivery's place in its box.
func (s Delivery) Position() Position {
	if s.Finding != nil {
		return Position{s.Seq, s.Finding.ID}
	}
	// A record is a message or is rejected, and sorts before what was found in it.
	return Position{s.Seq, "0"}
}

var (
	notices  = state.Named[Delivery]("notice") // By address and position.
	messages = state.NewSeries[messageRow]("mail", state.Name[Address])
)

// A messageRow is the delivery for a message, as it is kept.
type messageRow struct {
	Time       time.Time
	Commitment uint64
}

// File files a delivery under each address. A position has one delivery, filed in one call.
func File(tx *state.Tx, s Delivery, to ...Address) {
	for i, address := range to {
		switch {
		case slices.Contains(to[:i], address):
		case s.Finding == nil && s.Rejection == nil:
			messages.Add(tx, address, s.Seq, messageRow{s.Time, s.Commitment})
		default:
			notices.Put(tx, state.Key(string(address), s.Position().key()), s)
		}
	}
}

// Apply files a fact if it is a finding or a rejection.
func Apply(tx *state.Tx, f events.Fact) {
	s, to := Notice(f)
	File(tx, s, to...)
}

// Notice returns the delivery for a finding or a rejection, and whom it is for. Any
// other fact is for nobody.
func Notice(f events.Fact) (s Delivery, to []Address) {
	s = Delivery{Seq: f.Cause.Seq, Time: f.Time}
	var agent string
	switch body := f.Body.(type) {
	case events.Finding:
		s.Finding, agent = &body, body.Agent
		if f.Cause.Stream == events.StreamMessages { // A REFUSAL is no part of any channel.
			to = append(to, Channel(body.Channel))
		}
	case events.Rejection:
		s.Rejection, agent = &body, body.Agent
	}
	if agent != "" {
		to = append(to, Agent(agent))
	}
	return s, to
}

// A Span selects the deliveries under some addresses, from past one position to the
// end of one sequence. The stage must have decided every record up to Through,
// or a delivery could yet appear behind the reader.
type Span struct {
	Addresses []Address `json:"addresses"`
	After     Position  `json:"after"`
	Through   uint64    `json:"through"`
	Limit     int       `json:"limit"`
}

// A Batch is deliveries in order, and the position to read on from.
type Batch struct {
	Deliveries []Delivery `json:"slips"`
	Next       Position   `json:"next"`
}

// Read returns the first deliveries of a span.
func Read(tx *state.Tx, span Span) Batch {
	var found []Delivery
	for _, address := range span.Addresses {
		found = take(found, span, messages.Scan(tx, address, max(span.After.Seq, 1)-1, false), func(seq uint64, m messageRow) Delivery {
			return Delivery{Seq: seq, Time: m.Time, Commitment: m.Commitment}
		})
		later := state.Range{Prefix: state.Key(string(address), ""), After: span.After.key()}
		found = take(found, span, notices.Scan(tx, later), func(_ string, d Delivery) Delivery { return d })
	}
	slices.SortFunc(found, func(a, b Delivery) int { return cmp.Compare(a.Position().key(), b.Position().key()) })
	found = slices.CompactFunc(found, func(a, b Delivery) bool { return a.Position() == b.Position() })
	switch {
	case len(found) > 0 && len(found) >= span.Limit:
		return Batch{found[:span.Limit], found[span.Limit-1].Position()}
	case span.After.Seq > span.Through:
		return Batch{Next: span.After}
	}
	return Batch{found, Position{Seq: span.Through}}
}

// take appends the deliveries of the first of some ordered rows that are in the span.
func take[K, V any](found []Delivery, span Span, rows iter.Seq2[K, V], deliveryOf func(K, V) Delivery) []Delivery {
	most, after := len(found)+span.Limit, span.After.key()
	for key, row := range rows {
		s := deliveryOf(key, row)
		if s.Seq > span.Through || len(found) == most {
			break
		}
		if s.Position().key() > after {
			found = append(found, s)
		}
	}
	return found
}

// Sweeps returns those of a stage's box.
func Sweeps(c terms.Cull) []state.Sweep {
	return []state.Sweep{
		notices.Sweep(func(_ *state.Tx, _ string, d Delivery) bool { return d.Seq <= c.Through }),
		messages.Sweep(func(_ *state.Tx, _ string, seq uint64, m messageRow) bool {
			return seq <= c.Through && !c.Spares(m.Commitment)
		}),
	}
}
