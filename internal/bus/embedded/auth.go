package embedded

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus/access"
)

// An authenticator puts each connection in its account.
type authenticator struct{ *Server }

// Check admits the operator's token, given as a token or as a password, and an
// agent's token or, if it has never had one, its [Password] for probes. In open
// mode it also admits anyone who gives no credentials at all.
func (g authenticator) Check(c server.ClientAuthentication) bool {
	const prefix = events.DefaultPrefix
	if _, remote := c.RemoteAddress().(*net.TCPAddr); remote {
		<-g.admitting
		g.before()
	}
	given := c.GetOpts()
	secret := cmp.Or(given.Token, given.Password)
	var anyone access.Permissions
	if !g.closed {
		anyone = access.Anonymous(prefix)
	}
	holder, holds := g.grants.Holder(secret)
	_, granted := g.grants.Get(given.Username)
	switch {
	case equal(secret, g.token):
		return g.admit(c, access.ServiceAccount, "operator", nil)
	case holds && holder.Role == events.RoleAgent && holder.Name == given.Username:
		if g.isFlooding(holder) {
			time.Sleep(time.Second) // A client that is refused gives up for good, and could never say DONE.
		}
		return g.admit(c, access.AgentAccount, holder.Name, forServer(access.OfAgent(prefix, holder.Name)))
	case secret == "" && given.Username == "" && !g.closed:
		return g.admit(c, access.AgentAccount, "anonymous", forServer(anyone))
	case events.CheckName(given.Username) == nil && !granted && equal(secret, Password(g.token, given.Username)):
		return g.admit(c, access.AgentAccount, given.Username, forServer(anyone.WithProbes(prefix, given.Username)))
	}
	return false
}

func forServer(p access.Permissions) *server.Permissions {
	return &server.Permissions{Publish: &server.SubjectPermission{Allow: p.Publish}, Subscribe: &server.SubjectPermission{Allow: p.Subscribe}}
}

// Evict closes an agent's connections, so that it must show its credential again.
func (s *Server) Evict(name string) {
	connections, err := s.nats.Connz(&server.ConnzOptions{Account: access.AgentAccount, User: name, Limit: 1 << 20})
	if err != nil {
		return // Only the options can be at fault.
	}
	for _, c := range connections.Conns {
		_ = s.nats.DisconnectClientByID(c.Cid) // It may have left by itself.
	}
}

// Password returns what lets an agent, with its name as the user, hear its own
// probes. It follows from the operator's token, and changes with it.
func Password(token, agent string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("keepword agent password 1\x00" + agent))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func equal(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

func (g authenticator) admit(c server.ClientAuthentication, account, user string, may *server.Permissions) bool {
	found, err := g.nats.LookupAccount(account)
	if err != nil {
		return false
	}
	c.RegisterUser(&server.User{Username: user, Account: found, Permissions: may})
	return true
}
