package commitment

import (
	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/state"
)

// suspended has the agents that are offered no task. No decision reads it.
var suspended = state.Named[struct{}]("suspended")

func applySuspension(tx *state.Tx, a events.Amendment) {
	if a.Suspend != "" {
		suspended.Put(tx, a.Suspend, struct{}{})
	}
	if a.Resume != "" {
		suspended.Delete(tx, a.Resume)
	}
}

// IsSuspended reports whether the operator has stopped an agent's offers.
func IsSuspended(tx *state.Tx, agent string) bool { return suspended.Has(tx, agent) }

// Names says what is known of each of some names.
func Names(tx *state.Tx, agents []string) []listing.Name {
	var speakers []string
	names := make([]listing.Name, len(agents))
	for i, agent := range agents {
		g, _ := GrantOf(tx, agent)
		names[i] = listing.Name{Unheard: !listing.HasSpoken(tx, agent), Person: g.Person, Suspended: IsSuspended(tx, agent)}
		if names[i].Unheard && g.Name == "" {
			if speakers == nil {
				speakers = listing.Speakers(tx)
			}
			names[i].Likely = listing.Likely(agent, speakers)
		}
	}
	return names
}
