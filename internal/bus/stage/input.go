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

// Follow takes no filter.
func (p inputStream) Follow(ctx context.Context, from uint64, _ ...string) (*bus.Reader, error) {
	share := p.roster.Share() // A new share brings a new reader.
	return p.FollowAsStage(ctx, from, func(in bus.Record) {
		if p.stage.Prefetch != nil && share.Owns[p.stage.In.Partition(in.Subject)] {
			p.stage.Prefetch(ctx, in)
		}
	})
}
