package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// gcPercent is low because a service's heap is mostly large buffers that hold
	// no pointers, so a collection costs little and Go's default would double them.
	gcPercent = 25

	// A process is quiet if it allocates less than this between two looks.
	quietBytes = 12 << 20
	lookEvery  = 3 * time.Second
	// quietLooks outlasts the caches of NATS and Badger, which expire by themselves.
	quietLooks = 10
)

// Thrift keeps a service's heap small, and gives back what a burst of work has
// left once it is over, until ctx is done. GOGC, if set, is left as it is.
func Thrift(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before uint64
	for quiet, look := 0, time.Tick(lookEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-look:
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if quiet++; now-before > quietBytes {
			quiet = 0
		} else if quiet <= quietLooks {
			debug.FreeOSMemory()
		}
		before = now
	}
}
