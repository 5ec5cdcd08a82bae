package api

import (
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// An access says who may use a route.
type access int

const (
	anyone access = iota
	operator
)

// operatorName is the via of what the operator sends in an agent's name.
const operatorName = "operator"

var (
	errNotOperator = problem(http.StatusUnauthorized,
		"this needs the operator's token as a bearer token; the command line takes it from KEEPWORD_TOKEN or the data folder (--data)")
	sameOrigin = http.NewCrossOriginProtection()
)

// admit refuses a request that a web page could have sent, or that lacks a
// token which the route needs.
func (s *server) admit(r *http.Request, need access) error {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	switch {
	case !isLoopback(host):
		return problem(http.StatusForbidden, "the Host must be localhost or a loopback address")
	case sameOrigin.Check(r) != nil:
		return problem(http.StatusForbidden, "a page from another origin may not write here")
	case need == operator && !s.isOperator(r):
		return errNotOperator
	}
	return nil
}

func (s *server) isOperator(r *http.Request) bool {
	token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return ok && subtle.ConstantTimeCompare([]byte(token), []byte(s.token)) == 1
}

// CheckLoopback refuses an address that other machines could reach.
func CheckLoopback(addr string) error {
	host, _, err := net.SplitHostPort(addr)
	if err != nil {
		return fmt.Errorf("%q is not HOST:PORT", addr)
	}
	if !isLoopback(host) {
		return fmt.Errorf("%q is not a loopback address such as 127.0.0.1, and agents need no credentials, so it would let the network in", addr)
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}
