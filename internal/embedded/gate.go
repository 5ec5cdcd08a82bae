package embedded

import (
	"cmp"
	"crypto/subtle"

	"github.com/nats-io/nats-server/v2/server"
)

// A gate puts each connection in its account.
type gate struct{ *Server }

// Check admits the operator's token, given as a token or as a password, and
// anyone who gives no credentials at all.
func (g gate) Check(c server.ClientAuthentication) bool {
	given := c.GetOpts()
	secret := cmp.Or(given.Token, given.Password)
	switch {
	case subtle.ConstantTimeCompare([]byte(secret), []byte(g.token)) == 1:
		return g.admit(c, serviceAccount, "operator", nil)
	case secret == "" && given.Username == "":
		return g.admit(c, agentAccount, "anonymous", &server.Permissions{
			Publish: &server.SubjectPermission{Allow: []string{"keepword.msg.*.*", "keepword.refusal.*", "_INBOX.>"}},
			// One agent must not overhear another's REFUSAL, which may be a holdout.
			Subscribe: &server.SubjectPermission{Allow: []string{"keepword.msg.>", "_INBOX.>"}},
		})
	}
	return false
}

func (g gate) admit(c server.ClientAuthentication, account, user string, may *server.Permissions) bool {
	found, err := g.nats.LookupAccount(account)
	if err != nil {
		return false
	}
	c.RegisterUser(&server.User{Username: user, Account: found, Permissions: may})
	return true
}
