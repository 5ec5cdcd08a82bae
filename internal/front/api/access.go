package api

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
)

// A need says who may use a route.
type need int

const (
	// anyone is whoever the door lets in, as far as their grant goes.
	anyone need = iota
	operator
	// everyone needs no credential even at a closed door.
	everyone
)

// operatorName is the via of what the operator sends in an agent's name.
const operatorName = "operator"

var (
	errNotOperator = problem(http.StatusUnauthorized,
		"this needs the operator's token as a bearer token; the command line takes it from KEEPWORD_TOKEN or the data folder (--data)")
	errNoCredential = problem(http.StatusUnauthorized,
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
	return problem(http.StatusForbidden, "the %s %s may not %s", who.Role, who.Name, what)
}

// admit refuses a request that a web page could have sent, or that is not its
// sender's to make.
func (s *server) admit(r *http.Request, need need) error {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	switch who := s.principal(r); {
	case !s.Closed && !isLoopback(host):
		return problem(http.StatusForbidden, "the Host must be localhost or a loopback address")
	case sameOrigin.Check(r) != nil:
		return problem(http.StatusForbidden, "a page from another origin may not write here")
	case who.operator || need == everyone:
	case need == operator:
		return errNotOperator
	case who.Role == "" && (s.Closed || who.ended):
		return errNoCredential
	case who.Role == "" || s.mayUse(who, r):
	case who.Role == events.RoleReader:
		return forbidden(who, "do more than read")
	default:
		return forbidden(who, fmt.Sprintf("%s %.200s: its grant covers only its own agents and channels, so name one of those (--agent, --channel)", r.Method, r.URL.RequestURI()))
	}
	return nil
}

// agentsMayUse lists the routes that tell nothing of any channel. Posting events
// and asking for a check are held to the grant by their handlers.
var agentsMayUse = []string{
	"POST /v1/events", "GET /v1/trust", "GET /v1/trust/{agent}", "GET /v1/artefacts/{name...}", "PUT /v1/artefacts/{name...}",
	"GET /v1/ledgers", "GET /v1/ledgers/{agent}/entries", "GET /v1/ledgers/{agent}/export", "GET /v1/receipts/ledgers/{agent}", "GET /v1/verdicts",
	"POST /v1/identity/{agent}/predict", "POST /v1/identity/{agent}/ask", "GET /v1/checkpoint", "GET /v1/checkpoint/{stream}", "GET /v1/consistency/{stream}",
}

// mayUse reports whether a grant covers a request. What is not named here is refused.
func (s *server) mayUse(who principal, r *http.Request) bool {
	switch pattern := r.Pattern; {
	case who.Role == events.RoleReader:
		return r.Method == http.MethodGet || pattern == "POST /v1/identity/{agent}/predict" || pattern == "POST /v1/agents/{agent}/channel"
	case strings.HasPrefix(pattern, "POST /v1/agents/{agent}/"), pattern == "POST /v1/ledgers/{agent}/entries":
		return s.actsFor(who, r.PathValue("agent"))
	case pattern == "GET /v1/trace/{channel}/{id}", pattern == "GET /v1/receipts/commitments/{channel}/{id}":
		return who.Allows(r.PathValue("channel"))
	case pattern == "GET /v1/commitments", pattern == "GET /v1/findings", pattern == "GET /v1/attestations":
		channel, agent := r.URL.Query().Get("channel"), r.URL.Query().Get("agent")
		return channel != "" && who.Allows(channel) || agent != "" && s.actsFor(who, agent)
	default:
		return slices.Contains(agentsMayUse, pattern)
	}
}

// actsFor reports whether a credential stands for an agent whose grant, if it has one, is in force.
func (s *server) actsFor(who principal, agent string) bool {
	own, _ := s.Grants.Get(agent)
	return !own.Revoked && (who.Role == events.RoleAgent && who.Name == agent || who.Role == events.RoleRelay && slices.Contains(who.Agents, agent))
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
