package access

import (
	"fmt"
	"strings"

	"github.com/keepword/keepword/events"
)

// Permissions are the NATS subjects that a user in the agents' account may use.
type Permissions struct {
	Publish   []string `json:"publish"`
	Subscribe []string `json:"subscribe"`
}

// Requests returns the subjects that agents send on, for one name or "*". The
// agents' account imports exactly these.
func Requests(prefix, name string) []string {
	subjects := []string{prefix + ".msg.*." + name, prefix + ".refusal." + name, prefix + ".verify." + name}
	for _, call := range events.Calls() {
		subjects = append(subjects, prefix+"."+string(call)+"."+name)
	}
	return subjects
}

// Verdicts returns the subjects of identity verdicts, which any agent may hear.
func Verdicts(prefix string) string { return prefix + ".refusals.verdict.*" }

// OfAgent returns what an agent with a credential may do. Its channels cannot
// be told by subject, so the tracker and the inbox check those.
func OfAgent(prefix, name string) Permissions {
	token := events.EscapeName(name)
	return Permissions{Requests(prefix, token), []string{"_INBOX." + token + ".>", Verdicts(prefix)}}.WithProbes(prefix, name)
}

// Anonymous returns what anyone may do in open mode. It lets nobody overhear a
// REFUSAL or a probe, which may be a holdout.
func Anonymous(prefix string) Permissions {
	return Permissions{append(Requests(prefix, "*"), "_INBOX.>"), []string{prefix + ".msg.>", Verdicts(prefix), "_INBOX.>"}}
}

// WithProbes adds hearing and answering an agent's probes. An answer crosses
// accounts, so the server gives it a subject under _R_, to which no agent may
// subscribe. A response permission would instead open any subject that someone
// names as a reply.
func (p Permissions) WithProbes(prefix, name string) Permissions {
	return Permissions{append(p.Publish, "_R_.>"), append(p.Subscribe, events.ProbeSubject(prefix, name))}
}

// The two NATS accounts.
const (
	ServiceAccount = "KEEPWORD"
	AgentAccount   = "AGENTS"
)

// Accounts returns the configuration of the two accounts for a NATS server.
// Each of services and agents is put inside its account, to list its users.
func Accounts(prefix, services, agents string) string {
	var exports, imports strings.Builder
	// An answer may wait on a long poll or on a slow agent.
	const patience = `response_threshold: "1h"`
	for _, subject := range Requests(prefix, "*") {
		threshold := ", " + patience
		if strings.Contains(subject, ".msg.") || strings.Contains(subject, ".refusal.") {
			threshold = ""
		}
		fmt.Fprintf(&exports, "      {service: %q, accounts: [AGENTS]%s}\n", subject, threshold)
		fmt.Fprintf(&imports, "      {service: {account: KEEPWORD, subject: %q}}\n", subject)
	}
	return fmt.Sprintf(`accounts {
  KEEPWORD {
    jetstream: enabled
    users: [%[1]s]
    exports: [
%[3]s      {stream: %[5]q, accounts: [AGENTS]}
    ]
    imports: [{service: {account: AGENTS, subject: %[6]q}}]
  }
  AGENTS {
    users: [%[2]s]
    exports: [{service: %[6]q, accounts: [KEEPWORD], %[7]s}]
    imports: [
%[4]s      {stream: {account: KEEPWORD, subject: %[5]q}}
    ]
  }
}
`, services, agents, &exports, &imports, Verdicts(prefix), prefix+".probe.*", patience)
}
