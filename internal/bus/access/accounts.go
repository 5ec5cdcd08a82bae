package access

import (
	"fmt"
	"strings"
)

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
