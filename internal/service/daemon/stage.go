package daemon

import (
	"context"

	"github.com/keepword/keepword/events"
	"github.com/keepword/keepword/internal/bus"
	"github.com/keepword/keepword/internal/bus/stage"
	"github.com/keepword/keepword/internal/rules/pipeline"
	"github.com/keepword/keepword/internal/state"
)

// Stage returns a stage of the pipeline as the runner takes it, on b's streams.
func Stage(b *bus.Bus, s *pipeline.Stage, env pipeline.Env) stage.Stage {
	return stage.Stage{
		Name: s.Name, In: b.InputLane(s.In), Out: b.OutputLane(s.Out), Apply: s.Apply,
		Decide: func(ctx context.Context, tx *state.Tx, partition int, r bus.Record) ([]events.Fact, bool, error) {
			return s.Step(ctx, env, tx, pipeline.Input{Partition: partition, Seq: r.Seq, Time: r.Time, Stored: r})
		},
	}
}
