package store

import (
	"context"
	"time"
)

const (
	shedEvery    = time.Second
	reclaimEvery = 5 * time.Minute
)

// Tend gives back memory and disk now and then, until ctx is done.
func (s *DB) Tend(ctx context.Context) error {
	for shed, reclaim := time.Tick(shedEvery), time.Tick(reclaimEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-shed:
			s.shed()
		case <-reclaim:
			for ctx.Err() == nil {
				if s.db.RunValueLogGC(0.5) != nil {
					break // Nothing more is worth rewriting.
				}
			}
		}
	}
}
