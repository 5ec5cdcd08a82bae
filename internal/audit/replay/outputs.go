package replay

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/state"
)

// An output is a recorded fact. Its Body is nil if it is closed or unreadable.
type output struct {
	events.Fact
	leaf record
}

// A queue reads a stage's inputs or outputs. In each partition, outputs are in the order of their inputs.
type queue []*spoolReader // By partition.

func (r *run) outputs(stream string) (q queue) {
	for partition := range bus.Partitions {
		q = append(q, r.spools.named(state.Key(stream, strconv.Itoa(partition))).reader())
	}
	return q
}

// inputSpool returns where a stage's input goes. The tracker's facts are kept by partition, so that
// they can be taken in the order of their messages, however replicas overtook each other.
func (r *run) inputSpool(s *pipeline.Stage, in record) *spool {
	if s.In == proof.Commitments {
		return r.spools.named(state.Key(s.Name, strconv.Itoa(partitionOf(in))))
	}
	return r.spools.named(s.Name)
}

func (r *run) inputs(s *pipeline.Stage) queue {
	if s.In == proof.Commitments {
		return r.outputs(s.Name)
	}
	return queue{r.spools.named(s.Name).reader()}
}

// earliest returns the reader of the next input, or nil after the last.
func (q queue) earliest() (first *spoolReader) {
	for _, h := range q {
		if h.ok && (first == nil || h.leaf.Input < first.leaf.Input) {
			first = h
		}
	}
	return first
}

// of returns the outputs of an input, and the first of any before them that have no input.
func (q queue) of(in record) (recorded []output, strays []record) {
	for h := q[inputPartition(in)]; h.ok && h.leaf.Input <= in.Seq; h.advance() {
		if h.leaf.Input == in.Seq {
			recorded = append(recorded, output{h.leaf.fact(), h.leaf})
		} else if strays == nil {
			strays = append(strays, h.leaf)
		}
	}
	return recorded, strays
}

func stray(leaf record) *Fault {
	return &Fault{Forged, leaf.Stream, leaf.Seq, fmt.Sprintf("%s is from no input: it was forged, or its input removed", describe(leaf))}
}

// partitionOf returns the partition of a record, from its subject.
func partitionOf(leaf record) int {
	token := leaf.Subject[strings.LastIndexByte(leaf.Subject, '.')+1:]
	if leaf.Stream == events.StreamMessages {
		_, rest, _ := strings.Cut(leaf.Subject, ".")
		token, _, _ = strings.Cut(strings.TrimPrefix(rest, "log."), ".")
	}
	if partition, err := strconv.Atoi(token); err == nil && partition >= 0 && partition < bus.Partitions {
		return partition
	}
	return 0
}

// inputPartition is partitionOf for a record as a stage reads it.
func inputPartition(in record) int {
	if in.Stream == events.StreamRefusals {
		return 0
	}
	return partitionOf(in)
}

func partitionKey(stream string, partition int) string {
	if stream == proof.Ledger {
		partition = 0
	}
	return state.Key(stream, strconv.Itoa(partition))
}
