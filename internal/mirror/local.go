package mirror

import (
	"context"
	"fmt"

	"github.com/keepword/keepword/internal/mirror/format"
	"github.com/keepword/keepword/internal/rules/refusal"
)

// A Local is the local state that is mirrored. It may grow during a sync.
type Local interface {
	// Origin names this installation: the same for all its persisters and across
	// restarts, and new when its streams are made afresh. It is stored in the
	// clear. Trust stored under another origin is replaced only by a summary
	// whose RestoredAsOf shows that it was restored.
	Origin(ctx context.Context) (string, error)
	// Heads returns the head of every agent that has a ledger, trust or an open
	// commitment. An agent without a ledger has the zero Head.
	Heads(ctx context.Context) (map[string]format.Head, error)
	// Records returns up to limit of an agent's records from the index from. It
	// may return fewer, but none only when there are none, as for an unknown agent.
	Records(ctx context.Context, agent string, from, limit int) ([]refusal.Record, error)
	// Summary returns the summary of an agent that Heads returned.
	Summary(ctx context.Context, agent string) (format.Summary, error)
}

// readRecords returns those of the records from first to end that src has.
func readRecords(ctx context.Context, src Local, agent string, first, end int) ([]refusal.Record, error) {
	var records []refusal.Record
	for first < end {
		page, err := src.Records(ctx, agent, first, end-first)
		if err != nil {
			return nil, fmt.Errorf("read the local ledger of %q: %w", agent, err)
		}
		if len(page) == 0 {
			break
		}
		records, first = append(records, page...), first+len(page)
	}
	return records, nil
}
