package bus

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/keepword/keepword/events"
)

// The first record that a partition stores after an outage fires the timers that
// fell due in it, so the outage's own must be that one. It is put off until
// something else is to be stored. So starting a system only to look at it changes
// nothing, and a stream that has lost its tail is found as it is.

// A pendingOutage is one that is yet to be stored.
type pendingOutage struct {
	sync.Mutex
	event *events.Outage
}

// NoteOutage says that the server was down from its last record until now. Under
// rules 1, and in a new system, it does nothing.
func (b *Bus) NoteOutage(ctx context.Context) error {
	rules, err := b.Rules(ctx)
	if err != nil || rules < events.Rules2 {
		return err
	}
	end, err := b.Messages.End(ctx)
	if err != nil || end.Seq <= Partitions { // A new stream has only each partition's version.
		return err
	}
	b.outage.Lock()
	defer b.outage.Unlock()
	b.outage.event = &events.Outage{Since: end.Time, Until: time.Now().UTC()}
	return nil
}

// RecordOutage stores the outage that was noted, in every partition, unless it
// has been. [Bus.Publish] calls it; call it before letting another process write.
func (b *Bus) RecordOutage(ctx context.Context) error {
	b.outage.Lock()
	defer b.outage.Unlock()
	if b.outage.event == nil {
		return nil
	}
	msgs, err := b.ForEachPartition("outage", *b.outage.event)
	if err == nil {
		_, err = b.publish(ctx, msgs)
	}
	if err != nil {
		return fmt.Errorf("record the outage: %w", err)
	}
	b.outage.event = nil
	return nil
}

// isForMessages reports whether msg would be stored in MESSAGES.
func isForMessages(msg *nats.Msg) bool {
	_, rest, _ := strings.Cut(msg.Subject, ".")
	return strings.HasPrefix(rest, "msg.") || strings.HasPrefix(rest, "log.")
}
