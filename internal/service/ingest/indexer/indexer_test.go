package indexer

import (
	"testing"
	"time"
)

func TestABurstHoldsTheIndexBackForALimitedTime(t *testing.T) {
	var b burst
	now, end := time.Now(), uint64(1)
	for i, look := range []struct {
		after          time.Duration
		added, backlog uint64
		want           bool
	}{
		{0, burstRecords, leastBacklog, false}, // Nothing is known of the pace yet.
		{turn, 0, 0, true},
		{burstTime, burstRecords, leastBacklog, true},
		{turn, 1, leastBacklog, false},
		{turn, burstRecords, leastBacklog, true},
		{burstTime, burstRecords, leastBacklog, false},
		{turn, burstRecords, leastBacklog, false},
		{turn, burstRecords, 0, true},
		{turn, burstRecords, leastBacklog, true},
	} {
		now, end = now.Add(look.after), end+look.added
		if got := b.holdsBack(now, end, look.backlog); got != look.want {
			t.Errorf("look %d holds it back: %t", i, got)
		}
	}
}
