package mirror

import (
	"context"
	"fmt"
	"slices"

	"github.com/keepword/keepword/internal/mirror/format"
)

// storeFirstSummaries stores the first summary of each agent that has none.
func (p *pass) storeFirstSummaries(ctx context.Context) error {
	return p.storeSummaries(ctx, reservedMemories, func(h agentDocuments) bool { return len(h.summaries) == 0 })
}

// summarize replaces the summaries that have changed and are due.
func (p *pass) summarize(ctx context.Context) error {
	return p.storeSummaries(ctx, 0, func(h agentDocuments) bool { return len(h.summaries) > 0 })
}

func (p *pass) storeSummaries(ctx context.Context, reserve int, wanted func(agentDocuments) bool) error {
	var summaries []format.Document
	for _, agent := range p.agents {
		h := p.inventory.byAgent[agent]
		if _, known := p.heads[agent]; !known || !wanted(h) {
			continue
		}
		d, write, err := p.nextSummary(ctx, agent, h)
		p.report(agent, err)
		if write {
			summaries = append(summaries, d)
		}
	}
	return p.store(ctx, summaries, reserve)
}

func (p *pass) nextSummary(ctx context.Context, agent string, h agentDocuments) (d format.Document, write bool, err error) {
	note := format.Note{Agent: agent, Head: h.storedPrefix().head, Origin: p.origin, Written: p.m.cfg.Now().UTC()}
	due := len(h.summaries) == 0 || p.due(note, h.summaries[0].Note)
	// Another origin's trust is checked at every pass, so that its condition stays.
	if !due && !slices.ContainsFunc(h.summaries, func(old format.Document) bool { return old.Note.Origin != p.origin }) {
		return d, false, nil
	}
	if note.Summary, err = p.src.Summary(ctx, agent); err != nil {
		return d, false, fmt.Errorf("read the local summary of %q: %w", agent, err)
	}
	if slices.ContainsFunc(h.summaries, func(old format.Document) bool { return !note.Includes(old.Note) }) {
		return d, false, fmt.Errorf("the stored trust of %q is another installation's: %w", agent, ErrBehind)
	}
	if d, err = p.m.cfg.Key.Summarize(note, p.inventory.lastID.Next()); err != nil {
		return d, false, err
	}
	return d, due && (len(h.summaries) == 0 || !d.Note.Repeats(h.summaries[0].Note)), nil
}

// due reports whether next may replace old now. The time of writing is stored,
// so the rate holds across restarts and between persisters.
func (p *pass) due(next, old format.Note) bool {
	if next.Head.Entries < old.Head.Entries {
		// Segments are missing, and old is the evidence.
		return false
	}
	firstSegments := old.Head.Entries == 0 && next.Head.Entries > 0
	return p.flush || firstSegments || next.Written.Sub(old.Written).Abs() >= p.m.cfg.SummaryEvery
}
