package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// A service's heap is mostly large buffers that hold no pointers, so collecting
	// often costs little. It is held to this, or to a third more than is in use.
	budgetBytes = 340 << 20

	// A process is quiet if it allocates less than this between two looks.
	quietBytes = 12 << 20
	lookEvery  = 3 * time.Second
	// quietLooks outlasts the caches of NATS and Badger, which expire by themselves.
	quietLooks = 10
)

// Thrift keeps a service's heap small, and gives back what a burst of work has
// left once it is over, until ctx is done. GOMEMLIMIT, if set, is left as it is.
func Thrift(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var before uint64
	for quiet, look := 0, time.Tick(lookEvery); ; {
		metrics.Read(heap)
		live, allocated := heap[0].Value.Uint64(), heap[1].Value.Uint64()
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(max(budgetBytes, int64(live+live/3)))
		}
		quiet++
		if allocated-before > quietBytes {
			quiet = 0
		} else if quiet <= quietLooks {
			debug.FreeOSMemory()
		}
		before = allocated
		select {
		case <-ctx.Done():
			return
		case <-look:
		}
	}
}
