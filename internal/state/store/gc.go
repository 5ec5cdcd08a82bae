package store

import (
	"context"
	"time"
)

const (
	shedEvery = time.Second
	// After so many quiet turns, compactions are over and only queries touch pages.
	settled      = 10
	reclaimEvery = 5 * time.Minute
)

// CollectGarbage gives back memory and disk now and then, until ctx is done.
func (s *DB) CollectGarbage(ctx context.Context) error {
	var commits uint64
	var quiet int // Turns since the last commit.
	for shed, reclaim := time.Tick(shedEvery), time.Tick(reclaimEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-shed:
			quiet++
			if s.commits.Load() != commits {
				commits, quiet = s.commits.Load(), 0
			}
			if quiet < settled || quiet%settled == 0 {
				s.shed(quiet > 1)
			}
		case <-reclaim:
			for ctx.Err() == nil {
				if s.db.RunValueLogGC(0.5) != nil {
					break // Nothing more is worth rewriting.
				}
			}
		}
	}
}
