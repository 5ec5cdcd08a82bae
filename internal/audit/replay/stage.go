package replay

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/audit/bundle"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/rules/proof"
	"github.com/keepword/keepword/internal/state"
	"github.com/keepword/keepword/internal/state/store"
)

// A stage is one stage of the pipeline, to be run again beside its record.
type stage struct {
	in, out string // The spool of its inputs, and the stream of its outputs.
	rules   string
	tx      *store.Tx
	// decide returns an input's facts, given those recorded for it. It reports
	// whether it could see all that it needed.
	decide func(in proof.Record, recorded []output) (want []events.Fact, sighted bool, err error)
	// apply changes the state by what the record has for an input.
	apply func(in proof.Record, recorded []output, want []events.Fact)
}

// An output is a recorded fact. Its Body is nil if it is closed or unreadable.
type output struct {
	events.Fact
	leaf proof.Record
}

// A queue reads a stage's outputs, which in each partition are in the order of their inputs.
type queue struct {
	stream string
	heads  []*spoolReader
}

func (r *run) outputs(stream string) queue {
	q := queue{stream: stream}
	for partition := range bus.Partitions {
		q.heads = append(q.heads, r.spools.named(state.Key(stream, strconv.Itoa(partition))).reader())
	}
	return q
}

// of returns the outputs of an input, and the first of any before them that have no input.
func (q queue) of(in proof.Record) (recorded []output, strays []proof.Record) {
	partition := partitionOf(in)
	if q.stream == proof.Ledger {
		partition = 0
	}
	for h := q.heads[partition]; h.ok && h.leaf.Input <= in.Seq; h.advance() {
		if h.leaf.Input == in.Seq {
			f, _ := fact(h.leaf)
			recorded = append(recorded, output{f, h.leaf})
		} else if strays == nil {
			strays = append(strays, h.leaf)
		}
	}
	return recorded, strays
}

// replay decides each input again, and compares. The state follows the record
// and not the new decision, so that one difference does not breed others.
func (r *run) replay(ctx context.Context, s stage) error {
	outputs := r.outputs(s.out)
	var first *Fault
	note := func(f *Fault) { first = cmp.Or(first, f) }
	defer func() {
		if first != nil {
			r.Faults = append(r.Faults, *first)
		}
	}()
	for in := range r.inputs(s.in).all() {
		recorded, strays := outputs.of(in)
		if len(strays) > 0 {
			note(stray(strays[0]))
		}
		r.Progress("recomputing "+s.out+" from "+in.Stream, in.Seq)
		if r.tooLate(in) {
			continue
		}
		want, sighted, err := s.decide(in, recorded)
		if err != nil {
			return err
		}
		note(r.compare(s, in, want, sighted, recorded))
		if sighted && !r.Selection.Until.IsZero() {
			standIn(recorded, want)
		}
		s.apply(in, recorded, want)
		if err := flushIfLarge(ctx, s.tx); err != nil {
			return err
		}
	}
	for _, h := range outputs.heads {
		if h.ok {
			note(stray(h.leaf))
		}
	}
	return s.tx.Commit()
}

// standIn puts the facts that an input should give in place of its last outputs,
// if those are closed for having been stored after the bundle's end. The next
// input may still be open, and must meet the state that they left.
func standIn(recorded []output, want []events.Fact) {
	for _, o := range recorded {
		if o.leaf.IsOpen() && len(want) > 0 {
			want = want[1:]
		}
	}
	for i := len(recorded) - 1; i >= 0 && len(want) > 0 && !recorded[i].leaf.IsOpen(); i-- {
		recorded[i].Fact, want = want[len(want)-1], want[:len(want)-1]
	}
}

func stray(leaf proof.Record) *Fault {
	return &Fault{Forged, leaf.Stream, leaf.Seq, fmt.Sprintf("%s is from no input: it was forged, or its input removed", describe(leaf))}
}

// tooLate reports whether an input is past the time that was asked for.
func (r *run) tooLate(in proof.Record) bool {
	if r.Until.IsZero() {
		return false
	}
	if in.Stream == proof.Commitments && in.IsOpen() {
		// The tracker's fact is as of its message, however late it was stored.
		f, _ := bundle.Stored(in).Fact()
		return f.Time.After(r.Until)
	}
	return in.Time.After(r.Until)
}

// partitionOf returns the partition of a record, from its subject.
func partitionOf(leaf proof.Record) int {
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

func partitionKey(stream string, partition int) string {
	if stream == proof.Ledger {
		partition = 0
	}
	return state.Key(stream, strconv.Itoa(partition))
}
