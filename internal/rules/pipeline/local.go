package pipeline

import (
	"context"
	"time"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/rules/terms"
	"github.com/keepword/keepword/internal/rules/views"
	"github.com/keepword/keepword/internal/state"
)

// States is the state of each service, by name, in one process.
type States map[string]*state.Tx

// Reader returns what answers queries from the states, as of a time.
func (s States) Reader(clock time.Time) views.Reader {
	local := map[string]views.Snapshot{}
	for service, tx := range s {
		local[service] = views.Snapshot{Tx: tx, Clock: clock}
	}
	return views.Reader{Local: local}
}

// A Local runs the stages in one goroutine, with a function call in place of each
// stream. It leaves out the stages of a service that it has no state for.
type Local struct {
	States
	Env
	// Seq is the last sequence given out, to an input of either stream.
	Seq uint64
	// Passed is called with each fact once every later stage has had it.
	Passed func(*Stage, events.Fact) error
}

// Begin puts terms in force in a partition, with no record of them.
func (l *Local) Begin(partition int, inForce ...events.Body) {
	for _, tx := range l.States {
		for _, body := range inForce {
			terms.Apply(tx, partition, body)
		}
	}
}

// Feed gives an input to a stage, and what follows from it to the later stages.
func (l *Local) Feed(ctx context.Context, s *Stage, in Input) error {
	for {
		facts, again, err := s.Step(ctx, l.Env, l.States[s.Service], in)
		if err == nil {
			err = l.Pass(ctx, s, in.Partition, facts)
		}
		if err != nil || !again {
			return err
		}
	}
}

// Pass applies a stage's facts, and feeds each to the stages that read its stream.
func (l *Local) Pass(ctx context.Context, s *Stage, partition int, facts []events.Fact) error {
	for _, f := range facts {
		s.Apply(l.States[s.Service], partition, f)
		for _, next := range Stages {
			if next.In != s.Out || l.States[next.Service] == nil {
				continue
			}
			in := Input{Partition: partition, Time: f.Time, Fact: f}
			if next == Ledger {
				l.Seq++
				in.Partition, in.Seq = 0, l.Seq
			}
			if err := l.Feed(ctx, next, in); err != nil {
				return err
			}
		}
		if err := l.Passed(s, f); err != nil {
			return err
		}
	}
	return nil
}
