package mirror

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
)

// Status is the mirror as the latest sync found it. Its lists are never nil.
type Status struct {
	// Backlog counts the local entries that are not known to be stored.
	Backlog int `json:"backlog"`
	// Synced is when a sync last ended with no condition.
	Synced     time.Time       `json:"synced,omitzero"`
	SealKeyID  string          `json:"seal_key_id"`
	Accounts   []AccountStatus `json:"accounts"`
	Conditions []Condition     `json:"conditions"`
}

// AccountStatus is one account's share of Status.
type AccountStatus struct {
	// Name is the agent whose own account this is; empty for the shared one.
	Name     string `json:"name"`
	Memories int    `json:"memories"`
	// Quota is 0 if the server names none.
	Quota  int           `json:"quota"`
	Agents []AgentStatus `json:"agents"`
}

// AgentStatus is how much of one agent's ledger is mirrored.
type AgentStatus struct {
	Agent    string `json:"agent"`
	Entries  int    `json:"entries"`
	Mirrored int    `json:"mirrored"`
	// Bridge is the state of the Python bridge's form, if Config.Bridge is set.
	Bridge BridgeState `json:"bridge,omitempty"`
}

// A Condition is something that keeps the mirror from being complete.
type Condition struct {
	Kind ConditionKind `json:"kind"`
	// Account is an AccountStatus.Name.
	Account string `json:"account,omitempty"`
	// Agent is empty if the whole account is affected.
	Agent string `json:"agent,omitempty"`
	// Detail is for the operator. It holds no key and no text of an entry.
	Detail string `json:"detail"`
}

// A ConditionKind is the cause of a Condition.
type ConditionKind string

// Unreachable, Behind and Failed may pass by themselves. The rest need an operator.
const (
	Unreachable  ConditionKind = "unreachable"
	Behind       ConditionKind = "behind"
	Failed       ConditionKind = "failed"
	Quota        ConditionKind = "quota"
	BadKey       ConditionKind = "bad_key"
	WrongSealKey ConditionKind = "wrong_seal_key"
	NoSealKey    ConditionKind = "no_seal_key"
	NewerFormat  ConditionKind = "newer_format"
	Fork         ConditionKind = "fork"
	Damaged      ConditionKind = "damaged"
	Expiring     ConditionKind = "expiring"
	NoAccount    ConditionKind = "no_account"
)

// Has reports whether a condition of any of the given kinds holds.
func (s Status) Has(kinds ...ConditionKind) bool {
	return slices.ContainsFunc(s.Conditions, func(c Condition) bool { return slices.Contains(kinds, c.Kind) })
}

var causes = []struct {
	err  error
	kind ConditionKind
}{
	{cathedral.ErrUnavailable, Unreachable},
	{cathedral.ErrQuota, Quota},
	{cathedral.ErrUnauthorized, BadKey},
	{format.ErrWrongKey, WrongSealKey},
	{ErrNoSealKey, NoSealKey},
	{format.ErrVersion, NewerFormat},
	{format.ErrChanged, Damaged},
	{format.ErrReordered, Damaged},
	{errBrokenBridge, Damaged},
	{ErrBehind, Behind},
	{errExpiring, Expiring},
	{errNoAccount, NoAccount},
}

func kindOf(err error) ConditionKind {
	if _, ok := errors.AsType[*ForkError](err); ok {
		return Fork
	}
	for _, c := range causes {
		if errors.Is(err, c.err) {
			return c.kind
		}
	}
	return Failed
}

// ConditionOf returns the condition that err stands for, of no one account.
func ConditionOf(err error) Condition { return Condition{Kind: kindOf(err), Detail: err.Error()} }

// A problem is a Condition that still has its error.
type problem struct {
	account, agent string
	err            error
}

// Status returns at once, even while a sync waits for the server. The caller
// must not change the lists in it.
func (m *Mirror) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status
}

// StatusAt is Status for local ledgers that have since grown to heads.
func (m *Mirror) StatusAt(heads map[string]format.Head) Status {
	s := m.Status()
	s.Accounts, s.Backlog = slices.Clone(s.Accounts), 0
	stored := map[string]AgentStatus{}
	for i, a := range m.accounts {
		rows := map[string]AgentStatus{}
		for _, row := range s.Accounts[i].Agents {
			rows[row.Agent], stored[row.Agent] = row, row
		}
		for agent, head := range heads {
			if m.isAccountOf(a, agent) {
				rows[agent] = AgentStatus{agent, head.Entries, rows[agent].Mirrored, rows[agent].Bridge}
			}
		}
		s.Accounts[i].Agents = slices.AppendSeq([]AgentStatus{}, maps.Values(rows))
		slices.SortFunc(s.Accounts[i].Agents, func(a, b AgentStatus) int { return cmp.Compare(a.Agent, b.Agent) })
	}
	for agent, head := range heads {
		s.Backlog += max(head.Entries-stored[agent].Mirrored, 0)
	}
	return s
}

// updateStatus updates the status from what the accounts are known to hold.
func (m *Mirror) updateStatus(heads map[string]format.Head, change func(*Status)) {
	accounts, backlog := make([]AccountStatus, len(m.accounts)), 0
	for _, h := range heads {
		backlog += h.Entries
	}
	for i, a := range m.accounts {
		accounts[i] = AccountStatus{a.name, len(a.inventory.memories), a.quota, []AgentStatus{}}
		for _, agent := range m.agentsOf(a, heads) {
			s := AgentStatus{agent, heads[agent].Entries, a.mirrored[agent], a.bridges[agent]}
			accounts[i].Agents = append(accounts[i].Agents, s)
			backlog -= min(s.Entries, s.Mirrored)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status.Accounts, m.status.Backlog = accounts, backlog
	if change != nil {
		change(&m.status)
	}
}
