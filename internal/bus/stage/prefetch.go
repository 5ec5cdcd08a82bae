package stage

import (
	"context"

	"github.com/keepword/keepword/internal/bus"
)

// prefetching is a stage's input, which it shows to [Stage.Prefetch] when it is followed.
type prefetching struct {
	*bus.Stream
	stage  Stage
	roster roster
}

func inputOf(stage Stage, r roster) stream {
	if stage.Prefetch == nil {
		return stage.In.Stream
	}
	return prefetching{stage.In.Stream, stage, r}
}

func (p prefetching) Follow(ctx context.Context, from uint64, filters ...string) (*bus.Reader, error) {
	share := p.roster.Share() // A new share brings a new reader.
	return p.FollowSeeing(ctx, from, func(in bus.Record) {
		if share.Owns[p.stage.In.Partition(in.Subject)] {
			p.stage.Prefetch(ctx, in)
		}
	}, filters...)
}
