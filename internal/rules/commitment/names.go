package commitment

import (
	"iter"
	"slices"
	"strings"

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

// IsPool reports whether a target names a pool.
func IsPool(target string) bool {
	return strings.HasPrefix(target, "role:") || strings.HasPrefix(target, "capability:")
}

// A Directory has the first [listing.MaxNames] names of each kind that the tracker knows, in order.
type Directory struct {
	Agents   []string `json:"agents"` // They have spoken, been asked for something, or been given a grant.
	Pools    []string `json:"pools"`
	Channels []string `json:"channels"`
	Cut      bool     `json:"cut,omitzero"` // There may be more.
}

// ListNames returns the directory.
func ListNames(tx *state.Tx) Directory {
	d := Directory{Agents: listing.Speakers(tx), Channels: firstKeys(firstSaid.Scan(tx, state.Range{}))}
	holders := firstKeys(loads.Scan(tx, state.Range{After: "\x00"}))
	d.Cut = max(len(d.Agents), len(d.Channels), len(holders)) == listing.MaxNames
	for _, holder := range holders {
		if IsPool(holder) {
			d.Pools = append(d.Pools, holder)
		} else {
			d.Agents = append(d.Agents, holder)
		}
	}
	for agent, g := range grants.Scan(tx, state.Range{Prefix: name{}.key()}) {
		if g.Role == events.RoleAgent && !g.Revoked && len(d.Agents) < 3*listing.MaxNames {
			d.Agents = append(d.Agents, agent)
		}
	}
	slices.Sort(d.Agents)
	d.Agents = slices.Compact(d.Agents)
	return d
}

func firstKeys[V any](rows iter.Seq2[string, V]) (keys []string) {
	for key := range rows {
		keys = append(keys, key)
		if len(keys) == listing.MaxNames {
			break
		}
	}
	return keys
}

// Knows reports whether the tracker has met the agent, pool and channel that f names.
func Knows(tx *state.Tx, f listing.Filter) bool {
	_, granted := GrantOf(tx, f.Agent)
	return (f.Agent == "" || granted || loads.Has(tx, f.Agent) || listing.HasSpoken(tx, f.Agent)) &&
		(f.Pool == "" || loads.Has(tx, f.Pool)) && (f.Channel == "" || firstSaid.Has(tx, f.Channel))
}
