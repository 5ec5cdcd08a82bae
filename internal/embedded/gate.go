package embedded

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/keepword/keepword/events"
)

// A gate puts each connection in its account.
type gate struct{ *Server }

// Check admits the operator's token, given as a token or as a password, an
// agent's name with its [Password], and anyone who gives no credentials at all.
func (g gate) Check(c server.ClientAuthentication) bool {
	given := c.GetOpts()
	secret := cmp.Or(given.Token, given.Password)
	switch {
	case equal(secret, g.token):
		return g.admit(c, serviceAccount, "operator", nil)
	case secret == "" && given.Username == "":
		return g.admit(c, agentAccount, "anonymous", anyAgentMay())
	case events.CheckName(given.Username) == nil && equal(secret, Password(g.token, given.Username)):
		may := anyAgentMay()
		may.Subscribe.Allow = append(may.Subscribe.Allow, events.ProbeSubject(events.DefaultPrefix, given.Username))
		// A response permission would open any subject that someone names as a reply.
		may.Publish.Allow = append(may.Publish.Allow, "_R_.>")
		return g.admit(c, agentAccount, given.Username, may)
	}
	return false
}

// anyAgentMay lets no agent overhear another's REFUSAL or probe, which may be a
// holdout. The answer to a probe crosses accounts, so the server gives it a
// subject under _R_, to which no agent may subscribe.
func anyAgentMay() *server.Permissions {
	publish := []string{"keepword.msg.*.*", "keepword.refusal.*", "keepword.verify.*", "_INBOX.>"}
	for _, call := range events.Calls() {
		publish = append(publish, "keepword."+string(call)+".*")
	}
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: publish},
		Subscribe: &server.SubjectPermission{Allow: []string{"keepword.msg.>", "keepword.refusals.verdict.*", "_INBOX.>"}},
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

func (g gate) admit(c server.ClientAuthentication, account, user string, may *server.Permissions) bool {
	found, err := g.nats.LookupAccount(account)
	if err != nil {
		return false
	}
	c.RegisterUser(&server.User{Username: user, Account: found, Permissions: may})
	return true
}
