package store

import (
	"context"
	"time"
)

const gcInterval = 5 * time.Minute

// CollectGarbage reclaims disk from Badger's value log now and then, until ctx is done.
func (s *DB) CollectGarbage(ctx context.Context) error {
	for tick := time.Tick(gcInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
			for ctx.Err() == nil {
				if s.db.RunValueLogGC(0.5) != nil {
					break // Nothing more is worth rewriting.
				}
			}
		}
	}
}
