package stage

import (
	"context"

	"github.com/keepword/keepword/internal/bus"
)

// An inputStream is a stage's stream, which it shows to [Stage.Prefetch] when it is followed.
type inputStream struct {
	*bus.Stream
	stage  Stage
	roster roster
}

func (p inputStream) Follow(ctx context.Context, from uint64, filters ...string) (*bus.Reader, error) {
	if len(filters) > 0 {
		return p.Stream.Follow(ctx, from, filters...)
	}
	share := p.roster.Share() // A new share brings a new reader.
	return p.FollowAsStage(ctx, from, func(in bus.Record) {
		if p.stage.Prefetch != nil && share.Owns[p.stage.In.Partition(in.Subject)] {
			p.stage.Prefetch(ctx, in)
		}
	})
}
