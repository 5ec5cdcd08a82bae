package server

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
	"github.com/keepword/keepword/internal/front/api"
)

// An audience is who may use a route beside the operator. Where credentials are
// not required, a request with none may use any route that some credential may.
type audience struct {
	public  bool // It needs no credential, even where they are required.
	readers bool
	// agents, if set, reports whether an agent's or a relay's grant covers the request.
	agents func(*server, principal, *http.Request) bool
}

var (
	operator = audience{}
	public   = audience{public: true}
	readers  = audience{readers: true}
	// anyAgent is for what tells nothing of any channel.
	anyAgent       = audience{agents: func(*server, principal, *http.Request) bool { return true }}
	agentInPath    = audience{agents: func(s *server, who principal, r *http.Request) bool { return s.actsFor(who, r.PathValue("agent")) }}
	agentInChannel = audience{agents: func(_ *server, who principal, r *http.Request) bool { return who.Allows(r.PathValue("channel")) }}
	// reviewers are people who may read every channel.
	reviewers = audience{agents: func(_ *server, who principal, _ *http.Request) bool {
		return who.Person && slices.Contains(who.Channels, "*")
	}}
	agentInFilter = audience{agents: func(s *server, who principal, r *http.Request) bool {
		channel, agent := r.URL.Query().Get("channel"), r.URL.Query().Get("agent")
		return channel != "" && who.Allows(channel) || agent != "" && s.actsFor(who, agent)
	}}
)

// and returns a with the agents of another audience.
func (a audience) and(other audience) audience {
	a.agents = other.agents
	return a
}

func (a audience) isOperatorOnly() bool { return !a.public && !a.readers && a.agents == nil }

// operatorName is the via of what the operator sends in an agent's name.
const operatorName = "operator"

var (
	errNotOperator = api.NewProblem(http.StatusUnauthorized,
		"this needs the operator's token as a bearer token; the command line takes it from KEEPWORD_TOKEN or the data folder (--data)")
	errNoCredential = api.NewProblem(http.StatusUnauthorized,
		"this needs a token that is in force, from `keepword agent add`; the command line takes it from KEEPWORD_TOKEN")
	sameOrigin = http.NewCrossOriginProtection()
)

// A principal is who made a request: the operator, the holder of a grant, or
// if it is zero, nobody in particular.
type principal struct {
	events.Grant
	operator bool
	// ended says that it showed the token of a grant that is not in force.
	ended bool
}

func (s *server) principal(r *http.Request) principal {
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !ok {
		_, token, _ = r.BasicAuth()
	}
	return s.holder(token)
}

func (s *server) holder(token string) principal {
	if subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) == 1 {
		return principal{operator: true}
	}
	if grant, ok := s.Grants.Holder(token); ok {
		return principal{Grant: grant}
	}
	return principal{ended: strings.HasPrefix(token, access.TokenPrefix)}
}

func (s *server) isOperator(r *http.Request) bool { return s.principal(r).operator }

// via returns who is sending in another's name, if anyone is.
func (p principal) via() string {
	switch {
	case p.operator:
		return operatorName
	case p.Role == events.RoleRelay:
		return p.Name
	}
	return ""
}

func forbidden(who principal, what string) error {
	return api.NewProblem(http.StatusForbidden, "the %s %s may not %s", who.Role, who.Name, what)
}

// checkOrigin refuses a request that another site's page could have sent.
func (s *server) checkOrigin(r *http.Request) error {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	switch {
	case !s.Closed && !isLoopback(host):
		return api.NewProblem(http.StatusForbidden, "the Host must be localhost or a loopback address")
	case sameOrigin.Check(r) != nil:
		return api.NewProblem(http.StatusForbidden, "a page from another origin may not write here")
	}
	return nil
}

// admit refuses a request that a web page could have sent, or that is not its
// sender's to make.
func (s *server) admit(r *http.Request, may audience) error {
	if err := s.checkOrigin(r); err != nil {
		return err
	}
	switch who := s.principal(r); {
	case who.operator || may.public:
	case may.isOperatorOnly():
		return errNotOperator
	case who.Role == "" && (s.Closed || who.ended):
		return errNoCredential
	case who.Role == "" || who.Role == events.RoleReader && may.readers:
	case who.Role == events.RoleReader:
		return forbidden(who, "do more than read")
	case may.agents == nil || !may.agents(s, who, r):
		return forbidden(who, fmt.Sprintf("%s %.200s: its grant covers only its own agents and channels, so name one of those (--agent, --channel)", r.Method, r.URL.RequestURI()))
	}
	return nil
}

// actsFor reports whether a credential stands for an agent whose grant, if it has one, is in force.
func (s *server) actsFor(who principal, agent string) bool {
	own, _ := s.Grants.Get(agent)
	return !own.Revoked && (who.Role == events.RoleAgent && who.Name == agent || who.Role == events.RoleRelay && who.RelaysFor(agent))
}

// maySay refuses a message that is not who's to send.
func (s *server) maySay(who principal, m events.Message) error {
	switch {
	case who.Role == "":
	case !s.actsFor(who, m.Sender):
		return forbidden(who, "speak as "+m.Sender)
	case m.Via != who.via():
		return forbidden(who, "set via")
	case m.Word != events.WordRefusal && !who.Allows(m.Channel):
		return forbidden(who, "speak in the channel "+m.Channel)
	}
	return nil
}
