package commitment

import (
	"cmp"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/state"
)

// handOffs counts each request's hand-offs from rules 2 on.
var handOffs = state.NewTable[int]("handoffs", handOffKey.key)

type handOffKey struct {
	request        uint64
	sender, target string
}

func (h handOffKey) key() string { return state.Key(state.Num(h.request), h.sender, h.target) }

func countHandOff(tx *state.Tx, t *events.Transition) {
	if t.State == events.StateOpen && t.Previous != 0 {
		handOffs.Update(tx, handOffKey{t.Request, t.HandedBy, targetOf(t.Commitment)}, func(n int) int { return n + 1 })
	}
}

// targetOf returns the target that c was opened for, whoever has claimed it since.
func targetOf(c events.Commitment) string {
	if c.Unclaimed {
		return c.Pool
	}
	return c.Obligor
}

// reassigns reports whether m is the requester's HANDOFF of what another owes.
func (d *decision) reassigns(m *events.Message, c *events.Commitment) bool {
	return d.rules >= events.Rules2 && m.Word == events.WordHandoff && m.Sender == c.Requester && m.Sender != c.Obligor
}

func (d *decision) handOff(m *events.Message, c events.Commitment, reassigned bool) {
	c.Previous, c.HandedBy, c.Reassigned = c.ID, m.Sender, reassigned
	d.open(c, m)
	const remedy = " If nobody can do it, use FAILURE or DECLINE."
	earlier, _ := handOffs.Get(d.tx, handOffKey{c.Request, m.Sender, m.Target})
	switch {
	case d.rules == events.Rules1:
		if m.Target == m.Sender || holders.Has(d.tx, part{c.Request, m.Target}) {
			d.find(events.FindingHandoffLoop, c.ID, "%s handed %q to %s, who has held it before."+remedy, m.Sender, m.CorrelationID, m.Target)
		}
	case m.Target == m.Sender && !reassigned:
		d.find(events.FindingHandoffLoop, c.ID, "%s handed %q to itself. Use STATUS to buy time."+remedy, m.Sender, m.CorrelationID)
	case earlier+1 == d.loop():
		d.find(events.FindingHandoffLoop, c.ID, "%s has handed %q to %s %d times."+remedy, m.Sender, m.CorrelationID, m.Target, earlier+1)
	}
}

// loop returns how many like hand-offs or delegations are a loop.
func (d *decision) loop() int { return cmp.Or(d.settings.Loop, events.DefaultLoop) }
