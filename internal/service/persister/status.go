package persister

import (
	"context"
	"slices"
	"time"

	"github.com/keepword/keepword/internal/mirror"
	"github.com/keepword/keepword/internal/service/query"
)

// Health returns at once, and may be called at any time.
func (p *Persister) Health() (h query.Health) {
	for _, c := range p.status().Conditions {
		h = append(h, c.Kind)
	}
	return h
}

func (p *Persister) brief(ctx context.Context) query.MirrorBrief {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	s, counted := p.freshStatus(ctx)
	return query.MirrorBrief{On: s.On, Backlog: s.Backlog, Counted: counted, Retrying: s.Retrying != "", Synced: s.Synced, Health: p.Health()}
}

// status returns the mirror as the latest sync found it.
func (p *Persister) status() query.Mirror { return p.describe((*mirror.Mirror).Status) }

// freshStatus also counts the entries that no sync has seen yet, and reports
// whether the verifier was there to say.
func (p *Persister) freshStatus(ctx context.Context) (_ query.Mirror, counted bool) {
	if m, _ := p.opened(); m != nil {
		if ledgers, err := p.source.readLedgers(ctx); err == nil {
			return p.describe(func(m *mirror.Mirror) mirror.Status { return m.StatusAt(headsOf(ledgers)) }), true
		}
	}
	return p.status(), false
}

func (p *Persister) describe(status func(*mirror.Mirror) mirror.Status) query.Mirror {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := query.Mirror{On: p.on(), Server: p.server, Bridge: p.Bridge, Retrying: p.retrying}
	if p.mirror != nil {
		s.Status = status(p.mirror)
	} else if p.unopened != nil {
		s.Conditions = []mirror.Condition{mirror.ConditionOf(p.unopened)}
	}
	if p.restored {
		s.Conditions = slices.DeleteFunc(slices.Clone(s.Conditions), func(c mirror.Condition) bool { return c.Kind == mirror.Behind })
	}
	return s
}

// logChanges logs the conditions that are new since before, and that the last
// has passed. It returns those that now hold.
func (p *Persister) logChanges(before []mirror.Condition) []mirror.Condition {
	now := p.status().Conditions
	for _, c := range now {
		same := func(old mirror.Condition) bool { old.Detail = c.Detail; return old == c }
		if !slices.ContainsFunc(before, same) {
			p.log.Warn().Str("condition", string(c.Kind)).Str("detail", c.Detail).Msg("the mirror is held up")
		}
	}
	if len(now) == 0 && len(before) > 0 {
		p.log.Info().Msg("the mirror is no longer held up")
	}
	return now
}
