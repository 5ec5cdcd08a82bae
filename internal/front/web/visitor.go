package web

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/front/api"
)

// A Visitor is the operator, the holder of a grant, or if it is zero, nobody in particular.
type Visitor struct {
	Grant    events.Grant
	Operator bool
	Ended    bool // It showed a credential that is no longer in force.
}

// name is what a visitor speaks as.
func (v Visitor) name() string {
	if v.Operator {
		return "operator"
	}
	return v.Grant.Name
}

// A role is a kind of visitor, or a set of kinds.
type role uint8

const (
	stranger role = 1 << iota // Sees nothing.
	member                    // An agent or a person, who sees its own channels.
	reviewer                  // A person who has every channel.
	reader                    // Where no credential is required, anyone.
	operator

	overseers = reviewer | reader | operator
	speakers  = member | reviewer | operator
)

func (d *Dashboard) roleOf(v Visitor) role {
	switch g := v.Grant; {
	case v.Operator:
		return operator
	case g.Role == events.RoleReader || g.Role == "" && !v.Ended && !d.Closed:
		return reader
	case g.Role != events.RoleAgent:
		return stranger
	case g.Person && slices.Contains(g.Channels, "*"):
		return reviewer
	}
	return member
}

// admit refuses a visitor whose role is not among some.
func (d *Dashboard) admit(v Visitor, may role) error {
	switch g := v.Grant; {
	case d.roleOf(v)&may != 0:
		return nil
	case v.Ended:
		return api.NewProblem(http.StatusUnauthorized, "your token is not in force: it is mistyped, or has been revoked or replaced")
	case g.Role == "":
		return api.NewProblem(http.StatusUnauthorized, "this needs you to sign in")
	case g.Role == events.RoleReader:
		return api.NewProblem(http.StatusForbidden, "the reader %s may not do more than read", g.Name)
	}
	return api.NewProblem(http.StatusForbidden, "the grant of %s does not cover this; it has its own inbox, and the tasks in its channels", v.Grant.Name)
}

// sees reports whether a role may open an address.
func (r role) sees(address string) bool {
	path, _, _ := strings.Cut(address, "?")
	return livePages[path].may&r != 0
}

// Back returns the page that a form was sent from, or the visitor's first if that is not theirs to see.
func (d *Dashboard) Back(r *http.Request, v Visitor) string {
	who := d.roleOf(v)
	if from := cameFrom(r); who.sees(from) {
		return from
	}
	if who == member {
		return "/inbox"
	}
	return "/"
}

// cameFrom returns the address of one of our pages, or "".
func cameFrom(r *http.Request) string {
	from, err := url.Parse(cmp.Or(r.PostFormValue("back"), r.Referer()))
	if err != nil || !operator.sees(from.Path) {
		return ""
	}
	return (&url.URL{Path: from.Path, RawQuery: from.RawQuery}).String()
}
