package events

import (
	"slices"
	"strings"
)

// A Role is what a credential is for.
type Role string

// The roles.
const (
	RoleAgent  Role = "agent"  // Speaks as itself, and reads its own channels.
	RoleRelay  Role = "relay"  // Speaks over HTTP for a list of agents.
	RoleReader Role = "reader" // Reads everything but holdouts, and says nothing.
)

// A Grant says what a name may do from here on, in place of any earlier grant.
type Grant struct {
	Name     string   `json:"name"`
	Role     Role     `json:"role"`
	Channels []string `json:"channels,omitempty"` // Patterns, in which * is any text.
	Agents   []string `json:"agents,omitempty"`   // Whom a relay speaks for. From rules 2 on, patterns too.
	// Rate is in messages a second, and MaxOpen bounds the live commitments that
	// it has asked for. Each holds within a partition, and 0 is no limit.
	Rate        int    `json:"rate,omitzero"`
	MaxOpen     int    `json:"max_open,omitzero"`
	Person      bool   `json:"person,omitzero"` // An agent that is not scored.
	TokenSHA256 string `json:"token_sha256,omitzero"`
	Revoked     bool   `json:"revoked,omitzero"`
}

func (Grant) factName() string { return "grant" }

// Allows reports whether the grant is in force and covers a channel.
func (g Grant) Allows(channel string) bool {
	for _, pattern := range g.Channels {
		if !g.Revoked && Matches(pattern, channel) {
			return true
		}
	}
	return false
}

// RelaysFor reports whether an agent fits one of a relay's patterns.
func (g Grant) RelaysFor(agent string) bool {
	return slices.ContainsFunc(g.Agents, func(pattern string) bool { return Matches(pattern, agent) })
}

// Matches reports whether a name fits a pattern, in which * is any text.
func Matches(pattern, name string) bool {
	first, rest, starred := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, first)
	if !ok || !starred {
		return ok && name == ""
	}
	for {
		part, more, starred := strings.Cut(rest, "*")
		if !starred {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		rest = more
	}
}
