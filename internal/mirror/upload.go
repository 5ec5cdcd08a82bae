package mirror

import (
	"context"
	"fmt"

	"github.com/keepword/keepword/internal/mirror/format"
)

// roundEntries bounds how much of one ledger is in memory at a time.
const roundEntries = 6 * format.MaxSegmentEntries

// upload stores segments until every ledger has reached its local head. Each
// round takes some of every ledger, so that a long one starves no other.
func (p *pass) upload(ctx context.Context) error {
	for {
		var segments []format.Document
		for _, agent := range p.agents {
			h := p.inventory.byAgent[agent]
			if p.mirrored[agent] >= p.heads[agent].Entries || len(h.summaries) == 0 {
				continue
			}
			if p.freeMemories() <= reservedMemories {
				return p.quotaError()
			}
			next, err := p.nextSegments(ctx, agent, h.storedPrefix())
			if err != nil {
				p.exclude(agent, err)
			}
			segments = append(segments, next...)
		}
		if len(segments) == 0 {
			return nil
		}
		if err := p.store(ctx, segments, reservedMemories); err != nil {
			return err
		}
	}
}

// nextSegments packs the last stored segment again with what follows it. That
// is what keeps segments full when entries arrive one at a time.
func (p *pass) nextSegments(ctx context.Context, agent string, r storedPrefix) ([]format.Document, error) {
	goal := min(p.heads[agent].Entries, r.resumes)
	end := min(goal, r.tail+roundEntries)
	records, err := readRecords(ctx, p.src, agent, r.tail, end)
	if err != nil {
		return nil, err
	}
	if len(records) != end-r.tail {
		return nil, fmt.Errorf("the local ledger of %q ends before its head", agent)
	}
	key, id := p.m.cfg.Key, p.inventory.lastID.Next()
	segments, err := key.Pack(agent, r.tail, records, id)
	if stored := r.head.Entries; err == nil && segments[0].End <= stored {
		// The stored segment is full, and stays as it is.
		segments, err = key.Pack(agent, stored, records[stored-r.tail:], id)
	}
	if err != nil {
		return nil, err
	}
	if end < goal && len(segments) > 1 {
		// The next round would replace the last one.
		segments = segments[:len(segments)-1]
	}
	return segments, nil
}
