package server

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
	"github.com/keepword/keepword/internal/rules/listing"
)

// maxGranted bounds a grant's lists.
const maxGranted = 256

var errPatternsOnRules1 = api.NewProblem(http.StatusConflict, "a relay's patterns need rules 2, and this system is on rules 1 until you run `keepword upgrade`")

func (s *server) listGrants(ctx context.Context, f listing.Filter) (listing.Page[events.Grant], error) {
	err := s.Grants.Load(ctx, s.Bus)
	return listing.Take(func(yield func(string, events.Grant) bool) {
		for _, g := range s.Grants.All() {
			if g.Name > f.After && !yield(g.Name, g) {
				return
			}
		}
	}, f, nil), err
}

func (s *server) addGrant(r *http.Request, g events.Grant) (answer api.Credential, _ error) {
	if err := checkGrant(g); err != nil {
		return answer, err
	}
	if slices.ContainsFunc(g.Agents, func(name string) bool { return strings.Contains(name, "*") }) {
		if rules, err := s.Bus.Rules(r.Context()); err != nil || rules < events.Rules2 {
			return answer, cmp.Or(err, error(errPatternsOnRules1))
		}
	}
	c := api.Credential{Grant: g, Open: !s.Closed}
	c.Token, c.TokenSHA256 = access.NewToken()
	if c.Role == events.RoleAgent {
		c.Permissions = new(access.OfAgent(s.Bus.Prefix, c.Name))
	}
	return c, s.Grants.Record(r.Context(), s.Bus, c.Grant)
}

func checkGrant(g events.Grant) error {
	badName := func(name string) bool { return events.CheckName(name) != nil }
	switch {
	case badName(g.Name) || g.Name == operatorName || g.Name == "anonymous":
		return badField("name", `must be a name, and neither "operator" nor "anonymous"`)
	case g.Role != events.RoleAgent && g.Role != events.RoleRelay && g.Role != events.RoleReader:
		return badField("role", "must be agent, relay or reader")
	case (len(g.Channels) == 0) != (g.Role == events.RoleReader) || len(g.Channels) > maxGranted || slices.ContainsFunc(g.Channels, badName):
		return badField("channels", `must be 1 to %d patterns such as "support-*"; a reader reads all, and takes none`, maxGranted)
	case (len(g.Agents) > 0) != (g.Role == events.RoleRelay) || len(g.Agents) > maxGranted || slices.ContainsFunc(g.Agents, badName):
		return badField("agents", "must be 1 to %d names or patterns for a relay, and none for anyone else", maxGranted)
	case g.Rate < 0 || g.Rate > 1e6 || g.MaxOpen < 0:
		return badField("rate", "and max_open must not be negative, and rate is at most a million")
	case g.Person && g.Role != events.RoleAgent:
		return badField("person", "is only for the role agent")
	case g.Revoked:
		return badField("revoked", "is set by DELETE")
	}
	return nil
}

func (s *server) revokeGrant(r *http.Request) (answer events.Grant, _ error) {
	name, err := r.PathValue("agent"), s.Grants.Load(r.Context(), s.Bus)
	g, ok := s.Grants.Get(name)
	if err != nil || !ok {
		return answer, cmp.Or(err, error(api.NewProblem(http.StatusNotFound, "%s has no grant", name)))
	}
	g.Revoked, g.TokenSHA256 = true, ""
	return g, s.Grants.Record(r.Context(), s.Bus, g)
}
