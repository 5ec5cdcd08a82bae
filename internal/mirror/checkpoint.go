package mirror

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/keepword/keepword/internal/mirror/cathedral"
)

// syncCheckpoint keeps this installation's latest signed checkpoint in one
// plain memory. It needs no seal, as it is signed and holds only hashes:
//
//	KEEPWORD/1 checkpoint <origin>
//	<the checkpoint, as JSON>
func (p *pass) syncCheckpoint(ctx context.Context) error {
	now := p.m.cfg.Now()
	if p.m.cfg.Checkpoint == nil || len(p.agents) == 0 || !p.flush && now.Sub(p.checkpointedAt).Abs() < p.m.cfg.SummaryEvery {
		return nil
	}
	header := "KEEPWORD/1 checkpoint " + p.origin + "\n"
	var stored memory
	for _, m := range slices.SortedFunc(maps.Values(p.inventory.memories), oldestFirst) {
		if strings.HasPrefix(m.Content, header) {
			stored = m
			break
		}
	}
	text, err := p.m.cfg.Checkpoint(ctx, strings.TrimPrefix(stored.Content, header))
	switch content := header + text; {
	case err != nil:
	case text == "" || content == stored.Content || stored.ID == "" && p.freeMemories() <= reservedMemories:
	case stored.ID == "":
		stored.ID, err = p.client.Create(ctx, cathedral.Draft{
			Content: content, Category: cathedral.Identity, Tags: []string{"keepword", "checkpoint"}, Importance: importance,
		})
		err = cmp.Or(err, p.readBack(ctx, stored.ID, content))
	default:
		err = cmp.Or(p.client.Update(ctx, stored.ID, content), p.readBack(ctx, stored.ID, content))
	}
	if err == nil {
		p.checkpointedAt = now
	}
	return err
}
