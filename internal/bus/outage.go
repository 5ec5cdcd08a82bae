package bus

import (
	"context"
	"fmt"

	"github.com/keepword/keepword/events"
)

// RecordOutage says in every partition that the server has been down since its
// last record. It must come before anything else is stored. Under rules 1, and in
// a new system, it does nothing.
func (b *Bus) RecordOutage(ctx context.Context) error {
	rules, err := b.Rules(ctx)
	if err != nil || rules < events.Rules2 {
		return err
	}
	end, err := b.Messages.End(ctx)
	if err != nil || end.Seq <= Partitions { // A new stream has only each partition's version.
		return err
	}
	msgs, err := b.ForEachPartition("outage", events.Outage{Since: end.Time})
	if err == nil {
		_, err = b.Publish(ctx, msgs...)
	}
	if err != nil {
		return fmt.Errorf("record the outage: %w", err)
	}
	return nil
}
