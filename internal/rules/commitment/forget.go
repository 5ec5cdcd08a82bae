package commitment

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/dedupe"
	"github.com/keepword/keepword/internal/rules/listing"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/state"
)

// isForgotten reports whether a commitment had closed by a horizon's last sequence.
func isForgotten(c events.Commitment, through uint64) bool {
	return c.Closed != 0 && c.Closed <= through
}

// recalled returns the commitment that a table of ids has under key, unless it is
// forgotten in the partition. Its rows may or may not have been swept.
func recalled[K comparable](tx *state.Tx, partition int, ids state.Table[K, uint64], key K) (events.Commitment, bool) {
	if c, ok := under(tx, ids, key); ok && !isForgotten(c, terms.HorizonOf(tx, partition).Through) {
		return c, true
	}
	return events.Commitment{}, false
}

// recallsMessage reports whether the first sending of m, at seq, still counts.
func (d *decision) recallsMessage(m *events.Message, seq uint64) bool {
	if seq > terms.HorizonOf(d.tx, d.Partition).Through {
		return true
	}
	c, _ := newestUnder(d.tx, refOf(m))
	return c.State.Live() && c.Request == seq
}

// forgottenNote ends the text of a finding that nothing was found.
func (d *decision) forgottenNote() string {
	h := terms.HorizonOf(d.tx, d.Partition)
	if h.Through == 0 {
		return ""
	}
	return " What had closed before " + h.Before.UTC().Format(time.RFC3339) + " is forgotten, so it may be about that."
}

// Families returns, in order, the commitments of every family that has a live one or one of some others.
func Families(tx *state.Tx, others []uint64) []uint64 {
	found, roots := map[uint64]bool{}, map[uint64]bool{}
	for _, id := range slices.AppendSeq(slices.Clip(others), LiveIDs(tx)) {
		for c, ok := Get(tx, id); ok && !found[c.ID]; c, ok = Get(tx, c.Parent) {
			if found[c.ID] = true; c.Parent == 0 {
				roots[c.Request] = true
			}
		}
	}
	for queue := slices.Collect(maps.Keys(roots)); len(queue) > 0; queue = queue[1:] {
		for c, ok := latest(tx, queue[0]).Commitment, true; ok; c, ok = Get(tx, c.Previous) {
			found[c.ID] = true
		}
		for child := range children.Scan(tx, queue[0], 0, false) {
			queue = append(queue, child)
		}
	}
	return slices.Sorted(maps.Keys(found))
}

// StopTimersOutside stops the timers of every other channel.
func StopTimersOutside(tx *state.Tx, channel string, partitionOf func(channel string) int) {
	for _, id := range slices.Collect(LiveIDs(tx)) {
		if c, _ := Get(tx, id); c.Channel != channel {
			stopTimer(tx, partitionOf(c.Channel), &c)
		}
	}
}

// Sweeps returns those of the tracker's state. Names, counts, grants, artefacts' names and [unanswered] stay.
func Sweeps(c terms.Cull) []state.Sweep {
	dropsKey := func(_ *state.Tx, request string, _ uint64, _ struct{}) bool { return c.Drops(state.ParseNum(request)) }
	return slices.Concat(listing.Sweeps(c), commitments.IndexSweeps(func(_ *state.Tx, id uint64) bool { return c.Drops(id) }), []state.Sweep{
		superseded.Sweep(func(tx *state.Tx, key string, id uint64) bool {
			parts := strings.Split(key, state.Key("", ""))
			later, _ := newest.Get(tx, events.Ref{Channel: parts[0], CorrelationID: parts[1]})
			return c.Drops(id) && (c.Drops(later) || !isInRunOf(tx, id, later))
		}),
		terms.ByValue(c, newest), terms.ByValue(c, reviewable),
		terms.ByKey(c, failed), terms.ByKey(c, reviewers), terms.ByKey(c, holders), terms.ByKey(c, decliners),
		terms.ByKey(c, newestSubtask), terms.ByKey(c, subtasks), terms.ByKey(c, families), terms.ByKey(c, parents), terms.ByKey(c, orphans),
		terms.ByKey(c, handOffs), terms.ByKey(c, lastCalls), terms.ByKey(c, steps), children.Sweep(dropsKey),
		unmet.Sweep(func(_ *state.Tx, _, finding string) bool { return listing.DropsFinding(c, finding) }),
		acknowledged.Sweep(func(_ *state.Tx, finding, _ string) bool { return listing.DropsFinding(c, finding) }),
		spoken.Sweep(func(_ *state.Tx, _ string, seq uint64, _ time.Time) bool { return seq <= c.Through }),
		dedupe.Sweep(c.Drops), terms.ByKey(c, commitments.Table),
	})
}
