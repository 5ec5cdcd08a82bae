// Package mirror keeps a copy of every agent's ledger and trust in Cathedral,
// and brings it back.
//
// Cathedral has no conditional write, so a segment or summary is never changed
// in place. Its successor is stored and read back, and only then is it deleted.
// A crash, a retry or a second writer can therefore leave too much, which the
// next sync clears away, but never too little. The mirror has no local state.
package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/keepword/keepword/internal/mirror/cathedral"
	"github.com/keepword/keepword/internal/mirror/format"
)

// The defaults of Config.
const (
	DefaultSummaryEvery = time.Minute
	DefaultRelistEvery  = time.Hour
)

// Config needs a Key and at least one account.
type Config struct {
	Key *format.Key
	// Shared is the account of every agent that is not in Own.
	Shared *cathedral.Client
	// Own gives agents accounts of their own. Make these clients with
	// ForAccount, so that they share the server's rate allowance.
	Own map[string]*cathedral.Client
	// Bridge also keeps each ledger in the Python bridge's one-memory form while
	// it fits. That form shows holdouts to whoever wakes the account, and
	// snapshots keep it for good: whoever sets this must be told so.
	Bridge bool
	// Checkpoint, if set, returns the signed checkpoint to keep in each account,
	// given the one of this origin that is there, or "". Its result replaces that
	// one, so it must return an error unless it extends it.
	Checkpoint func(ctx context.Context, stored string) (string, error)
	// SummaryEvery is the least time between Sync's rewrites of one summary.
	SummaryEvery time.Duration
	// RelistEvery is how often Sync reads a whole account, to notice edits.
	RelistEvery time.Duration
	// Now defaults to time.Now.
	Now func() time.Time
	// Log records repairs. Everything else is returned and not logged.
	Log zerolog.Logger
}

// A Mirror is safe for concurrent use. It starts no goroutine.
type Mirror struct {
	cfg      Config
	accounts []*account

	// syncLock is held during a sync, and guards the accounts' changing fields.
	syncLock chan struct{}

	mu     sync.Mutex // Guards status, and is never held across a request.
	status Status
}

// New returns a Mirror. It contacts nobody.
func New(cfg Config) (*Mirror, error) {
	if cfg.Key == nil || cfg.Shared == nil && len(cfg.Own) == 0 {
		return nil, errors.New("a mirror needs a seal key and a Cathedral account")
	}
	cfg.SummaryEvery = cmp.Or(cfg.SummaryEvery, DefaultSummaryEvery)
	cfg.RelistEvery = cmp.Or(cfg.RelistEvery, DefaultRelistEvery)
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	m := &Mirror{cfg: cfg, syncLock: make(chan struct{}, 1)}
	if cfg.Shared != nil {
		m.accounts = append(m.accounts, newAccount("", cfg.Shared, cfg.Key))
	}
	for _, agent := range slices.Sorted(maps.Keys(cfg.Own)) {
		if agent == "" || cfg.Own[agent] == nil {
			return nil, fmt.Errorf("the account of agent %q needs a name and a client", agent)
		}
		m.accounts = append(m.accounts, newAccount(agent, cfg.Own[agent], cfg.Key))
	}
	m.status = Status{SealKeyID: cfg.Key.ID(), Conditions: []Condition{}}
	m.updateStatus(nil, nil)
	return m, nil
}

// Sync stores the entries that src had when it was called, and the summaries
// that have changed and are due. With nothing to do it makes one request for
// each account. It can take minutes, so call it from a goroutine of its own:
// when src changes, and on a timer, for summaries that were not yet due.
//
// It does all it can, and its error joins the conditions that Status then
// shows. It is always safe to call again, to cancel, and to run in several
// processes at once.
func (m *Mirror) Sync(ctx context.Context, src Local) error {
	return m.exclusively(ctx, func() error { return m.sync(ctx, src, false) })
}

// Flush is Sync, but it reads each account whole and writes changed summaries
// at once. When it returns nil, Restore gives back all that src had at the call.
func (m *Mirror) Flush(ctx context.Context, src Local) error {
	return m.exclusively(ctx, func() error { return m.sync(ctx, src, true) })
}

func (m *Mirror) exclusively(ctx context.Context, fn func() error) error {
	select {
	case m.syncLock <- struct{}{}:
		defer func() { <-m.syncLock }()
		return fn()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *Mirror) sync(ctx context.Context, src Local, flush bool) error {
	origin, heads, err := readLocal(ctx, src)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.status.Conditions = []Condition{ConditionOf(err)}
		return err
	}
	m.updateStatus(heads, nil)
	problems := m.withoutAccount(heads)
	for _, a := range m.accounts {
		p := &pass{m: m, account: a, src: src, origin: origin, heads: heads, flush: flush}
		problems = append(problems, p.run(ctx)...)
	}
	if ctx.Err() != nil {
		// A sync that was stopped has learnt nothing about the conditions.
		m.updateStatus(heads, nil)
		return context.Cause(ctx)
	}
	conditions := make([]Condition, len(problems))
	errs := make([]error, len(problems))
	for i, p := range problems {
		conditions[i] = Condition{kindOf(p.err), p.account, p.agent, p.err.Error()}
		errs[i] = p.err
	}
	m.updateStatus(heads, func(s *Status) {
		s.Conditions = conditions
		if len(problems) == 0 {
			s.Synced = m.cfg.Now()
		}
	})
	return errors.Join(errs...)
}

func readLocal(ctx context.Context, src Local) (origin string, heads map[string]format.Head, err error) {
	if origin, err = src.Origin(ctx); err == nil && origin == "" {
		err = errors.New("its origin is empty")
	}
	if err == nil {
		heads, err = src.Heads(ctx)
	}
	if err != nil {
		return "", nil, fmt.Errorf("read the local state: %w", err)
	}
	return origin, heads, nil
}

func (m *Mirror) withoutAccount(heads map[string]format.Head) (problems []problem) {
	for _, agent := range slices.Sorted(maps.Keys(heads)) {
		if m.cfg.Shared == nil && m.cfg.Own[agent] == nil {
			problems = append(problems, problem{agent: agent, err: fmt.Errorf("agent %q: %w", agent, errNoAccount)})
		}
	}
	return problems
}

// isAccountOf reports whether a is the account to which the agent is mirrored.
func (m *Mirror) isAccountOf(a *account, agent string) bool {
	return a.name == agent || a.name == "" && m.cfg.Own[agent] == nil
}

// agentsOf returns the agents of a, local or stored, in order.
func (m *Mirror) agentsOf(a *account, heads map[string]format.Head) []string {
	agents := slices.AppendSeq(slices.Collect(maps.Keys(heads)), maps.Keys(a.inventory.byAgent))
	slices.Sort(agents)
	return slices.DeleteFunc(slices.Compact(agents), func(agent string) bool { return !m.isAccountOf(a, agent) })
}
